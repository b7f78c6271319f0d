"""The experiment of the chapter on score anisotropy."""
