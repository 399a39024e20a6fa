"""One reader for each format of rows."""
