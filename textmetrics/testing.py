"""A check of the contract that every metric keeps, for the tests of a metric of your own."""

from __future__ import annotations

import pickle
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from textmetrics.contract.metric import Metric
from textmetrics.contract.registry import Spec, load_one
from textmetrics.contract.scores import Scores
from textmetrics.contract.set_metric import join_totals
from textmetrics.core.errors import InputError, TextmetricsWarning

__all__ = ["check_metric"]

_PAIRS = {
    "Fog delayed the ferry.": "The ferry was late because of fog.",
    "A cat sat on the mat.": "The cat sat on a mat.",
    "Prices rose by ten percent in May.": "In May, prices went up by a tenth.",
    "She opened the door.": "Bananas are yellow.",
    "We went home early.": "We went home early.",
    "The café was shut.": "The café had closed for the night.",
}
_ODD = ["word " * 3000, "x" * 10_000, "a \ud800 b", "\x00\x1b[2J cat", "[SEP] </s>", "中文 👍 שלום"]


def _require(holds: Any, rule: str) -> None:
    if not holds:
        raise AssertionError(rule)


def check_metric(
    metric: Spec,
    candidates: Sequence[str] = tuple(_PAIRS),
    *,
    tolerance: float = 1e-5,
    **fields: Any,
) -> None:
    """Raise ``AssertionError``, naming the rule, if a metric of rows breaks the contract.

    Args:
        metric: What :func:`textmetrics.load` takes.
        candidates: Four or more texts that the metric can score. Default: English sentences.
        tolerance: How far rounding may move a score.
        **fields: Their references, sources and so on, if you give candidates.
    """
    loaded = load_one(metric)
    if loaded.set_level:
        raise InputError(f"{loaded.name} scores whole sets, and only metrics of rows are checked")
    fields = fields or {field: list(_PAIRS.values()) for field in loaded.usual_fields}
    with warnings.catch_warnings(action="ignore", category=TextmetricsWarning):
        _check(loaded, list(candidates), fields, tolerance)


def _check(metric: Metric, texts: list[str], fields: dict[str, Any], tolerance: float) -> None:
    def score(rows: Sequence[int], own: list[str] | None = None, by: Metric = metric) -> Scores:
        columns = {name: [column[row] for row in rows] for name, column in fields.items()}
        return by.score(own or [texts[row] for row in rows], **columns)

    def same(found: Any, expected: Any) -> bool:
        return np.allclose(found, expected, tolerance, tolerance, equal_nan=True)

    rows = range(len(texts))
    whole = score(rows)
    values: Any = whole.values
    shaped = all(np.shape(v) == (len(rows),) for v in (values, *whole.parts.values()))
    _require(shaped and values.dtype == np.float64, "values must be one float64 for each row")
    _require(tuple(whole.parts) == metric.parts, "parts must be the ones that the metric declares")
    low, high = metric.range
    _require(((low <= values) & (values <= high)).all(), "values must lie within the range")
    _require(len(score([])) == 0, "no rows must give no scores")

    alone = np.concatenate([np.asarray(score([row]).values) for row in rows])
    backwards = np.asarray(score(rows[::-1]).values)[::-1]
    _require(same(alone, values) and same(backwards, values), "a row must not depend on others")
    joined = join_totals(score(rows[:2]).totals, score(rows[2:]).totals)
    _require(same(metric.corpus_from(joined), whole.corpus), "the totals of shards must add up")

    blank = score(rows, [""] * len(rows))
    gain = (np.asarray(blank.values) - values) * (1 if metric.higher_is_better else -1)
    _require(blank.flags["empty"].all(), "an empty candidate must be flagged empty")
    _require((gain <= tolerance).all(), "an empty candidate must get the worst value, and not NaN")
    _require(len(score([0] * len(_ODD), _ODD)) == len(_ODD), "any candidate must get a score")

    twin = pickle.loads(pickle.dumps(metric))
    _require(twin.signature == metric.signature, "a pickle must keep the signature")
    _require(same(score(rows, by=twin).values, values), "a pickle must keep the scores")
    if [*fields] == ["references"] and isinstance(fields["references"][0], str):
        matrix = metric.pairwise(texts, fields["references"])
        _require(same(matrix.diagonal(), values), "pairwise must agree with score")
