"""Score files of any size: readers, crash-safe runs and Ray."""
