"""The experiment of the chapter on the dispersion loss."""
