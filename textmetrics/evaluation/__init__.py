"""Compare metrics with human ratings, and systems with each other."""
