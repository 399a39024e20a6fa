"""Network modules. Importing this package imports PyTorch."""

from textmetrics.nn.hop_attention import HopAttention

__all__ = ["HopAttention"]
