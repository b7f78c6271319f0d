"""What two or more papers share. Import from the modules, so that chapters go stale singly."""
