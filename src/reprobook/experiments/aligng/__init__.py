"""The experiment of the chapter on AlignG."""
