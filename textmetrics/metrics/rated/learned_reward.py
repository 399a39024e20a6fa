"""The learned reward of Böhm et al. (2019): a summary's worth, given its source alone."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from textmetrics.metrics.rated.vector_head import VectorHeadMetric

if TYPE_CHECKING:
    from torch import nn


class LearnedReward(VectorHeadMetric):
    """A summary's reward from its source, with no reference; train it on your ratings."""

    kind = "learned_reward"
    needs = ("sources",)

    @classmethod
    def _new_head(cls, width: int, settings: dict[str, Any]) -> nn.Module:
        from textmetrics.nn.reward_head import RewardHead

        return RewardHead(width, settings["hidden"])
