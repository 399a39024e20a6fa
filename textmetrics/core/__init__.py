"""The base layer: packed arrays, errors, the thread budget and versioned storage."""
