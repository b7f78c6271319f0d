"""The experiment of the chapter on NOVA."""
