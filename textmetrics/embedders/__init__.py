"""From a metric's options and texts to vectors: readers, checkpoints and word weights."""
