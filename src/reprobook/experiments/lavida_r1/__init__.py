"""The experiment of the chapter on LaViDa-R1."""
