"""papermill runs, freshness, the site and the course pack. Imports no paper and no torch."""
