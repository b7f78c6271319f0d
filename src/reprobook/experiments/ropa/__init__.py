"""The experiment of the chapter on parallel sampling."""
