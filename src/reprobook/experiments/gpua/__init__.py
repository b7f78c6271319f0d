"""The experiment of the chapter on GPUA."""
