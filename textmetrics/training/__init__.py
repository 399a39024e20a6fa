"""Training the learned metrics. Importing this package imports PyTorch."""

from textmetrics.training.run import train

__all__ = ["train"]
