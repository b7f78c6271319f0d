"""The experiment of the chapter on BAO."""
