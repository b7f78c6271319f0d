"""One package for each paper: its method, baselines, small model and task."""
