"""MoverScore's presets. A released preset keeps its numbers; a better one gets a new name."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from textmetrics.core.arrays import Doubles
from textmetrics.encoders import pinned
from textmetrics.ngrams.spans import Scale

USUAL_LENGTH = 20


@dataclass(frozen=True)
class Preset:
    """A formula, and the defaults of the options that go with it."""

    distance: str
    scale: Scale  # of an n-gram's vector
    unit_tokens: bool  # whether each layer's token vector is scaled to unit length
    weighs_frame: bool  # whether [CLS] and [SEP] count as tokens
    score: Callable[[Doubles], Doubles] | None  # None: the distance itself
    range: tuple[float, float]
    layers: Callable[[int], Sequence[int]]  # from the encoder's depth
    defaults: dict[str, Any]
    heaviest: float = math.inf  # a ceiling on a token's weight
    # The score is raised to (reference's n-grams / USUAL_LENGTH) to this power. A long text finds
    # near matches by chance, so the same mean cost says less for it.
    strictness: float = 0

    def having(self, **defaults: Any) -> Preset:
        return replace(self, defaults=self.defaults | defaults)


# The papers' presets keep their numbers on every text that they can read.
_AS_PUBLISHED = {"unknown": "refuse"}
_FILTERED = _AS_PUBLISHED | {"punctuation": "drop", "subwords": "first"}

_DEFAULT = Preset(
    distance="sqeuclidean",
    scale="unit",
    unit_tokens=True,
    weighs_frame=False,
    score=lambda cost: 1 - cost / 2,
    range=(0.0, 1.0),
    layers=lambda depth: [round(depth * 2 / 3)],
    defaults=pinned.NLI_DEBERTA | {"aggregation": "mean", "idf": "builtin", "brevity": 0.25},
)
_PAPER = Preset(
    distance="euclidean",
    scale="sum",
    unit_tokens=False,
    weighs_frame=False,
    score=None,
    range=(0.0, math.inf),
    layers=lambda depth: range(1, depth + 1),
    defaults=pinned.BERT | _AS_PUBLISHED | {"aggregation": "power_means"},
)

PRESETS = {
    "default": _DEFAULT,
    "fast": replace(_DEFAULT, heaviest=4, strictness=0.15).having(
        **pinned.MINILM, static=True, neighbors=0.75, brevity=0.375, punctuation="drop"
    ),
    "v1": Preset(
        distance="sqeuclidean",
        scale="unit",
        unit_tokens=True,
        weighs_frame=True,
        score=lambda cost: 1 - cost,
        range=(-3.0, 1.0),
        layers=lambda depth: range(max(0, depth - 4), depth + 1),
        defaults=pinned.BERT | _FILTERED | {"aggregation": "power_means"},
    ),
    "v2": Preset(
        distance="euclidean",
        scale="unit",
        unit_tokens=True,
        weighs_frame=True,
        score=lambda cost: 1 / (1 + cost),
        range=(1 / 3, 1.0),
        layers=lambda depth: [depth],
        defaults=pinned.DISTILBERT | _FILTERED,
    ),
    "paper": _PAPER,
    "smd": _PAPER.having(ngram="all", unknown="spell"),
    "wmd": replace(_PAPER, scale="mean").having(
        **pinned.MINILM, static=True, stop_words="english", punctuation="drop", unknown="spell"
    ),
}
