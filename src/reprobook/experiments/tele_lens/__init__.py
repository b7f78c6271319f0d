"""The experiment of the chapter on Tele-Lens."""
