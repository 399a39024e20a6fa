"""Other libraries' arguments as ours: devices, batch sizes and IDF dictionaries."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, cast

import numpy as np

from textmetrics.contract.registry import resident
from textmetrics.core.errors import InputError
from textmetrics.core.options import as_integer
from textmetrics.core.storage import content_hash
from textmetrics.embedders.weighting import Weighting
from textmetrics.metrics.embedding.base import EmbeddingMetric

_TOKENS_PER_TEXT = 32
_MOST_TEXTS = 32_768


def load_resident(
    kind: str, device: Any, batch_size: int | None, **options: Any
) -> EmbeddingMetric:
    """The originals take a GPU if there is one, count batches in texts, and score anything."""
    if device is None and options.get("dtype") == "int8":
        device = "cpu"
    if device is None:
        import torch

        device = "cuda" if torch.cuda.is_available() else "cpu"
    tokens = None
    if batch_size is not None:
        if (texts := as_integer(batch_size)) is None or texts < 1:
            raise InputError(f"batch_size={batch_size!r} is not valid; give 1 or more")
        tokens = min(texts, _MOST_TEXTS) * _TOKENS_PER_TEXT
    options |= {"overflow": "truncate", "unknown": "ignore", "unicode": "raw"}
    return cast(EmbeddingMetric, resident(kind, device=str(device), batch_tokens=tokens, **options))


class DictTable:
    """A dictionary from piece id to weight. Other ids get its default or, without one, its most."""

    def __init__(self, weights: Mapping[int, float], size: int) -> None:
        wanted = (
            "an IDF dictionary maps this encoder's piece ids to finite weights of 0 or more; "
            "make it with get_idf_dict and the same encoder, or use defaultdict(lambda: 1.0)"
        )
        try:
            factory = getattr(weights, "default_factory", None)
            self.weights = np.full(size, factory() if factory else max(weights.values()), float)
            self.weights[list(weights)] = list(weights.values())
        except (AttributeError, IndexError, TypeError, ValueError):
            raise InputError(wanted) from None
        if not (np.isfinite(self.weights) & (self.weights >= 0)).all():
            raise InputError(wanted)
        self.digest = content_hash({}, {"weights": self.weights})


def dict_weighting(
    metric: EmbeddingMetric, candidates: Mapping[int, float], references: Mapping[int, float]
) -> Weighting:
    size = metric.reader.vocabulary.size
    return Weighting("given", (DictTable(candidates, size), DictTable(references, size)))
