"""Speed and settings of whole metrics."""
