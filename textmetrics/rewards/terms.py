"""The metrics of a reward, each with its weight and bounds, checked before any training."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from textmetrics.core.errors import InputError
from textmetrics.metrics.metric import Metric
from textmetrics.metrics.options import suggest
from textmetrics.metrics.registry import load

_LARGEST = 1e15  # so that a weight times a bound is still a float32, as trainers hold it


@dataclass(frozen=True)
class Term:
    """One metric of a sum. ``low`` and ``high`` are in the metric's own units."""

    metric: Metric
    weight: float
    low: float
    high: float

    @property
    def worst(self) -> float:
        return self.low if self.metric.higher_is_better else self.high

    def merit(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        """The values within the bounds, turned so that higher is better; NaN is the worst."""
        bounded = np.where(np.isnan(values), self.worst, values).clip(self.low, self.high)
        return bounded if self.metric.higher_is_better else 0.0 - bounded


def _numbers(value: Any) -> list[float] | None:
    if isinstance(value, str | bytes | Mapping) or not isinstance(value, Iterable):
        return None
    items = list(value)
    real = all(isinstance(item, Real) and not isinstance(item, bool) for item in items)
    return list(map(float, items)) if real and all(abs(v) < _LARGEST for v in items) else None


def _check_metric(metric: Metric) -> None:
    if metric.set_level:
        raise InputError(
            f"{metric.name} gives one figure for a whole set of texts, so it cannot reward a "
            "single completion; choose a metric that scores each row"
        )
    if metric.fits_references:
        raise InputError(
            f"{metric.name}: idf=references would be fitted anew on each batch, so rewards could "
            "not be compared across steps; fit it once, as in idf=tm.Idf.fit(references, ...)"
        )
    if metric._signed.get("overflow") == "error":
        raise InputError(
            f"{metric.name}: with overflow=error a long completion would stop the training; "
            "give overflow=truncate or overflow=window"
        )


def _bounds(metric: Metric, given: Any) -> tuple[float, float]:
    low, high = metric.range
    if given is None:
        if math.isinf(high - low):
            raise InputError(
                f"{metric.name} ranges from {low:g} to {high:g}, so it has no floor or no ceiling; "
                "give bounds=(low, high) in its own units, or bounds={name: (low, high)} in a sum"
            )
        return low, high
    pair = _numbers(given)
    if pair is None or len(pair) != 2 or pair[0] >= pair[1]:
        raise InputError(f"bounds={given!r} is not valid; give two finite numbers, the lower first")
    if pair[1] <= low or pair[0] >= high:
        raise InputError(
            f"bounds={given!r} lie outside the range of {metric.name}, {low:g} to {high:g}, so "
            "every reward would be the same; give them in the metric's own units"
        )
    return pair[0], pair[1]


def read_terms(spec: Any, weights: Any, bounds: Any, options: Mapping[str, Any]) -> list[Term]:
    if isinstance(spec, Mapping) and not all(isinstance(v, Metric) for v in spec.values()):
        raise InputError("a sum is given as a list; write Reward([spec, ...], weights=[w, ...])")
    specs = list(spec.values()) if isinstance(spec, Mapping) else spec
    specs = specs if isinstance(specs, list | tuple) else [specs]
    shares = [1.0] * len(specs) if weights is None else _numbers(weights)
    if shares is None or len(shares) != len(specs) or min(shares, default=1) <= 0:
        raise InputError(
            f"weights={weights!r} is not valid; give a list with one number above 0 for each "
            "metric. A distance is turned round without a negative weight"
        )
    suite = load(specs, **options)
    if not isinstance(bounds, Mapping):
        if bounds is not None and len(suite) > 1:
            raise InputError("in a sum, say whose bounds they are: bounds={name: (low, high)}")
        bounds = dict.fromkeys(suite, bounds)
    for name in bounds:
        if name not in suite:
            raise InputError(
                f"bounds names {name!r}{suggest(str(name), suite)}, but the metrics are "
                f"{', '.join(suite)}; use those names"
            )
    for metric in suite.values():
        _check_metric(metric)
    return [
        Term(metric, share, *_bounds(metric, bounds.get(name)))
        for (name, metric), share in zip(suite.items(), shares, strict=True)
    ]
