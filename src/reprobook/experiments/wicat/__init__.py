"""The experiment of the chapter on WiCAT."""
