"""Any metric as a reward, for TRL, verl and OpenRLHF, in the process or from a server."""

from textmetrics.metrics.embedding.credit import Credit
from textmetrics.rewards.client import Client
from textmetrics.rewards.entry_points import compute_score, reward_func
from textmetrics.rewards.reward import DEFAULT_SPEC, AsyncReward, Reward

__all__ = [
    "DEFAULT_SPEC",
    "AsyncReward",
    "Client",
    "Credit",
    "Reward",
    "compute_score",
    "reward_func",
]
