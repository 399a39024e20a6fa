"""Training the learned metrics. Importing this package imports PyTorch."""

from textmetrics.metrics.rated.autojudge import self_talk
from textmetrics.training.run import train

__all__ = ["self_talk", "train"]
