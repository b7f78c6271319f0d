"""The experiment of the chapter on PIA."""
