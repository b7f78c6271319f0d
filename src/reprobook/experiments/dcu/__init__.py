"""The experiment of the chapter on DCU."""
