"""The records that results are made of."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from textmetrics.core.arrays import Doubles
from textmetrics.evaluation.scoring import MetricValues, PairColumns
from textmetrics.io.rated import RatedRows

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)


@dataclass(frozen=True)
class Figure:
    """One statistic with its interval. ``group`` is None for all rows or the mean over groups."""

    metric: str
    human: str
    level: str
    group: str | None
    grouping: str
    statistic: str
    value: float
    low: float
    high: float
    p: float
    rows: int
    units: int
    signature: str
    threshold: float | None
    skew: float | None


@dataclass(frozen=True)
class MetricTest:
    """``metric`` agrees with people better than ``versus`` by ``lead``; ``p`` is one-sided."""

    metric: str
    versus: str
    human: str
    level: str
    group: str | None
    grouping: str
    statistic: str
    test: str
    rows: int
    lead: float
    p: float


@dataclass(frozen=True)
class Agreement:
    human: str
    krippendorff_alpha: float
    rater_against_rest: float
    rows: int
    ratings: int


@dataclass(frozen=True)
class MetricInfo:
    name: str
    signature: str
    higher_is_better: bool
    missing_scores: int
    rows_per_second: float = field(compare=False)
    shares_pass: bool


@dataclass(frozen=True)
class Evidence:
    """The rows behind the figures, for the report."""

    rows: RatedRows
    ratings: Mapping[str, Doubles]
    scores: Sequence[MetricValues]
    groups: Mapping[str | None, Any]
    pair: PairColumns | None


@dataclass(frozen=True)
class Standing:
    """A system's corpus figure under one metric. It surely beats every later ``cluster``."""

    metric: str
    rank: int
    system: str
    value: float
    low: float
    high: float
    rows: int
    signature: str
    group: str | None = None
    cluster: int | None = None
    higher_is_better: bool = True


@dataclass(frozen=True)
class SystemTest:
    """``system`` ranks over ``versus``. The interval is of their difference; p is two-sided.

    ``p_corrected`` is Holm's, over the tests of this metric and group.
    """

    metric: str
    system: str
    versus: str
    difference: float
    low: float
    high: float
    p_bootstrap: float
    p_randomisation: float
    rows: int
    group: str | None = None
    p_corrected: float = math.nan


@dataclass(frozen=True)
class Contrast:
    """One item that parts two ``systems``, the better first. ``between`` names the comparison:
    its group, its metric, the system that all are set beside, and the other."""

    between: tuple[str | None, str, str, str]
    systems: tuple[str, str]
    rows: list[int]
    values: list[float]


@dataclass(frozen=True)
class Contrasts:
    """The rows behind a comparison, for the report."""

    rows: RatedRows
    segments: list[Contrast]


def grouped(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups: dict[K, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups
