"""The course pack: slides, student and instructor notebooks, and assignments."""
