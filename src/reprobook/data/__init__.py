"""Data sets and pretrained models, with their hashes and revisions. Import from the modules."""
