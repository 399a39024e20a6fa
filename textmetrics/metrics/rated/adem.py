"""ADEM (Lowe et al., 2017): a learned rating of a response, given its context and a reference."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from textmetrics.metrics.rated.vector_head import VectorHeadMetric

if TYPE_CHECKING:
    from torch import nn


class Adem(VectorHeadMetric):
    """A response's rating from its context and a reference; train it on your ratings."""

    kind = "adem"
    needs: tuple[str, ...] = ("contexts", "references")

    @classmethod
    def _new_head(cls, width: int, settings: dict[str, Any]) -> nn.Module:
        from textmetrics.nn.bilinear import Bilinear

        return Bilinear(width, settings["dimensions"], len(cls.needs))
