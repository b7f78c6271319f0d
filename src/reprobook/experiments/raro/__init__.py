"""The experiment of the chapter on RARO."""
