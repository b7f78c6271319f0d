"""The experiment of the chapter on DiL."""
