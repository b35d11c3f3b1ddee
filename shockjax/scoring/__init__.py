"""Episode sets, scores and records."""
