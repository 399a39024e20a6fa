"""Any metric as a reward, for TRL, verl and OpenRLHF, in the process or from a server."""

from textmetrics.metrics.credit import Credit
from textmetrics.rewards.client import Client
from textmetrics.rewards.entry_points import compute_score, reward_func
from textmetrics.rewards.reward import AsyncReward, Reward

__all__ = ["AsyncReward", "Client", "Credit", "Reward", "compute_score", "reward_func"]
