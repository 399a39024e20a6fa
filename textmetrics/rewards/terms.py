"""The metrics of a reward, each with its weight and bounds, checked before any training."""

from __future__ import annotations

import inspect
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

from textmetrics.contract.metric import Metric
from textmetrics.contract.registry import load, load_one
from textmetrics.contract.suite import Suite
from textmetrics.core.errors import InputError
from textmetrics.core.options import suggest

_LARGEST = 1e15  # so that a weight times a bound is still a float32, as trainers hold it
# The parts that share their metric's range.
_LIKE_THE_VALUE = ("precision", "recall", "f1")


@dataclass(frozen=True)
class Term:
    """One metric of a sum, or one ``part`` of it. ``low`` and ``high`` are in its own units.

    ``assumed`` tells that nobody gave the bounds, so that a value outside them needs a word.
    """

    metric: Metric
    part: str | None
    weight: float
    low: float
    high: float
    assumed: bool = False

    @property
    def key(self) -> str:
        """Under which its value is logged."""
        return f"{self.metric.name}.{self.part}" if self.part else self.metric.name

    @property
    def sign(self) -> float:
        return 1.0 if self.metric.higher_is_better else -1.0

    @property
    def worst(self) -> float:
        return self.low if self.metric.higher_is_better else self.high


def is_address(spec: Any) -> bool:
    return isinstance(spec, str) and spec.startswith(("http://", "https://"))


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
    function = metric.given["function"] if metric.kind == "function" else None
    if function and next(iter(inspect.signature(function).parameters)) == "prompts":
        raise InputError(
            f"{metric.name} takes the prompts first, as TRL's own functions do; give it to TRL "
            "beside this reward, or write it as f(candidate, reference)"
        )
    if metric.fits_references:
        raise InputError(
            f"{metric.name}: idf=references would be fitted anew on each batch, so rewards could "
            "not be compared across steps; fit it once, as in idf=tm.Idf.fit(references, ...)"
        )
    if metric.signed.get("overflow") == "error":
        raise InputError(
            f"{metric.name}: with overflow=error a long completion would stop the training; "
            "leave it out"
        )


def _bounds(metric: Metric, part: str | None, given: Any) -> tuple[float, float]:
    low, high = metric.range if part in (None, *_LIKE_THE_VALUE) else (-math.inf, math.inf)
    if given is None:
        if math.isinf(high - low):
            name = f"{metric.name}.{part}" if part else metric.name
            raise InputError(
                f"{name} ranges from {low:g} to {high:g}, so it has no floor or no ceiling; "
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


def _term(metric: Metric, part: Any, weight: float, bounds: Any) -> Term:
    _check_metric(metric)
    if part is not None and part not in metric.parts:
        cure = f"choose from {', '.join(metric.parts)}" if metric.parts else "leave part= out"
        raise InputError(
            f"{metric.name} has no part {part!r}{suggest(str(part), metric.parts)}; {cure}"
        )
    if bounds is None and metric.kind == "function" and metric.range == (-math.inf, math.inf):
        return Term(metric, part, weight, 0.0, 1.0, assumed=True)
    return Term(metric, part, weight, *_bounds(metric, part, bounds))


def _by_name(given: Any, argument: str, suite: Suite) -> Mapping[str, Any]:
    if not isinstance(given, Mapping):
        if given is not None and len(suite) > 1:
            raise InputError(f"in a sum, say whose they are: {argument}={{name: {given!r}}}")
        return dict.fromkeys(suite, given)
    for name in given:
        if name not in suite:
            raise InputError(
                f"{argument} names {name!r}{suggest(str(name), suite)}, but the metrics are "
                f"{', '.join(suite)}; use those names"
            )
    return given


def read_terms(
    spec: Any, part: Any, weights: Any, bounds: Any, options: Mapping[str, Any]
) -> list[Term]:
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
    if any(map(is_address, specs)):
        raise InputError("a server cannot be a term of a sum; give the sum to its --reward")
    suite = load([load_one(each, **options) for each in specs])
    parts, bounds = _by_name(part, "part", suite), _by_name(bounds, "bounds", suite)
    return [
        _term(metric, parts.get(name), share, bounds.get(name))
        for (name, metric), share in zip(suite.items(), shares, strict=True)
    ]
