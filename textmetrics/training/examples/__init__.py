"""From training data to examples."""
