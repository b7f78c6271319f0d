"""The experiment of the chapter on 3D editing."""
