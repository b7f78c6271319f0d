"""The website: staged pages, rendered by Jupyter Book."""
