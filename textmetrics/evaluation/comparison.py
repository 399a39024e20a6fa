"""``compare``: which of several systems is better on one test set."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np

from textmetrics.core.columns import nested_column, text_column
from textmetrics.core.errors import InputError
from textmetrics.evaluation.rated import RatedRows
from textmetrics.evaluation.resampling import Floats, Resampler, check_count, ratio, tail
from textmetrics.evaluation.results import Comparison, Standing, SystemTest
from textmetrics.evaluation.scoring import (
    check_names,
    check_read,
    fit_once,
    listed,
    load_metrics,
    placed,
    read_scores,
    unwarned,
)
from textmetrics.metrics.metric import Metric
from textmetrics.metrics.scores import Scores
from textmetrics.metrics.suite import Suite

MAX_SYSTEMS = 200


@dataclass(frozen=True)
class _Totals:
    """Statistics [systems, items, k] that add up over items, and the figure made from their sum."""

    name: str
    signature: str
    higher_is_better: bool
    values: Floats
    figure: Callable[[Floats], Floats]


def compare(
    data: Any,
    metrics: Any = None,
    *,
    references: Any = None,
    sources: Any = None,
    contexts: Any = None,
    scores: str | Sequence[str] | None = None,
    lower_is_better: str | Sequence[str] | None = None,
    system: str | None = None,
    item: str | None = None,
    where: str | Sequence[str] | None = None,
    columns: Mapping[str, str | Sequence[str]] | None = None,
    baseline: str | None = None,
    resamples: int = 1000,
    trials: int = 10_000,
    confidence: float = 0.95,
    seed: int = 0,
    threads: int | None = None,
) -> Comparison:
    """Rank systems by each metric's corpus figure, and test their differences.

    Args:
        data: With ``references``, ``sources`` or ``contexts``, a mapping from each system's name
            to its outputs. Otherwise rows as :func:`correlate` takes them, one for each system
            and item.
        metrics: Specs or loaded metrics.
        scores: Columns of ready scores, which are averaged.
        lower_is_better: Those of ``scores`` that fall as quality rises.
        system: The column of system names; by default ``system``.
        item: The column that pairs rows across systems; by default ``doc_id``, or else ``id``.
        baseline: Test each system against this one only, not against every other.
        resamples: Draws of the paired bootstrap, for the intervals and its test.
        trials: Draws of the randomisation test.
    """
    resampler = Resampler(resamples, seed, confidence, threads)
    check_count("trials", trials)
    fields = {"references": references, "sources": sources, "contexts": contexts}
    fields = {name: column for name, column in fields.items() if column is not None}
    if fields or _names_systems(data, system):
        if any(option is not None for option in (scores, system, item, where, columns)):
            raise InputError(
                "scores, system, item, where and columns need rows; leave them out when giving "
                "each system's outputs"
            )
        rows = _rows_of_systems(data, fields)
    else:
        rows = RatedRows.of(data, columns).where(listed(where))
    systems, grid, notes = _grid(rows, system or "system", item)
    if baseline is not None and baseline not in systems:
        raise InputError(f"the baseline {baseline!r} is not a system; use one of {systems[:20]}")

    ready = read_scores(listed(scores), listed(lower_is_better), rows, None)
    loaded = load_metrics(metrics, threads)
    check_names([each.name for each in loaded] + [each.name for each in ready])
    check_read(loaded, rows, fields)
    by_set = [
        _rank_sets(metric, systems, [rows.take(own) for own in grid.tolist()])
        for metric in loaded
        if metric.set_level
    ]
    by_row = [metric for metric in loaded if not metric.set_level]
    totals = _run(by_row, rows.take(grid.ravel().tolist()), grid.shape)
    for each in ready:
        values = each.values[grid] * (1 if each.higher_is_better else -1)
        totals.append(_mean_totals(each.name, each.signature, each.higher_is_better, values))

    settings = {"resamples": int(resamples), "trials": int(trials), "seed": int(seed)}
    result = Comparison(settings=settings | {"confidence": float(confidence)}, notes=notes)
    for metric in totals:
        _rank(metric, systems, baseline, resampler, trials, result)
    for standings in by_set:
        result.standings.extend(standings)
        result.notes.append(
            f"{standings[0].metric} scores each system's set as a whole, so it has no intervals "
            "and no tests."
        )
    return result


def _names_systems(data: Any, system: str | None) -> bool:
    return isinstance(data, Mapping) and system is None and "system" not in data


def _rows_of_systems(outputs: Any, fields: Mapping[str, Any]) -> RatedRows:
    if not isinstance(outputs, Mapping):
        raise InputError("with references, sources or contexts, give {system name: its outputs}")
    shared = {name: nested_column(column, name) for name, column in fields.items()}
    texts = {str(name): text_column(column, str(name)) for name, column in outputs.items()}
    columns: list[tuple[str, list[Any]]] = [*texts.items(), *shared.items()]
    lengths = [(name, len(column)) for name, column in columns]
    if len({length for _, length in lengths}) > 1:
        listing = ", ".join(f"{name} has {length}" for name, length in lengths)
        raise InputError(f"the numbers of rows differ ({listing}); give each one row per item")
    records = [
        {"system": name, "doc_id": row, "candidate": text} | {k: v[row] for k, v in shared.items()}
        for name, column in texts.items()
        for row, text in enumerate(column)
    ]
    return RatedRows.of(records)


def _grid(rows: RatedRows, system: str, item: str | None) -> tuple[list[str], Any, list[str]]:
    """The systems, and the row of each [system, item], over the items that all of them have."""
    item = item or ("id" if rows.has("id") and not rows.has("doc_id") else "doc_id")
    cells: dict[str, dict[str, int]] = {}
    for row, (name, key) in enumerate(zip(rows.labels(system), rows.labels(item), strict=True)):
        if name is None or key is None:
            raise InputError(
                f"{rows.place(row)}: {item if name else system} is missing; fill it in"
            )
        if cells.setdefault(name, {}).setdefault(key, row) != row:
            raise InputError(
                f"{rows.place(row)}: a second row for {system}={name} and {item}={key}; "
                "name a column that tells items apart with --item"
            )
    if not 2 <= len(cells) <= MAX_SYSTEMS:
        raise InputError(f"there are {len(cells)} systems; give from 2 to {MAX_SYSTEMS}")
    keys = dict.fromkeys(key for items in cells.values() for key in items)
    shared = [key for key in keys if all(key in items for items in cells.values())]
    if not shared:
        raise InputError(
            f"no value of {item} occurs for every system; name the column that pairs their rows "
            "with --item, or drop systems with --where"
        )
    notes = [f"{len(keys) - len(shared)} of {len(keys)} items lack some system and are left out."]
    grid = np.array([[items[key] for key in shared] for items in cells.values()])
    return list(cells), grid, notes * (len(shared) < len(keys))


def _mean_totals(name: str, signature: str, higher_is_better: bool, values: Floats) -> _Totals:
    stacked = np.stack([values, np.ones_like(values)], axis=-1)
    return _Totals(name, signature, higher_is_better, stacked, lambda t: ratio(t[:, 0], t[:, 1]))


def _run(metrics: Sequence[Metric], rows: RatedRows, shape: tuple[int, ...]) -> list[_Totals]:
    if not metrics:
        return []
    # Fitted on one system's rows, so that the table does not follow the number of systems.
    suite = Suite(fit_once(metrics, rows.take(range(shape[1]))))
    fields = rows.fields(["candidates", *suite.needs], suite.optional)
    with placed(rows.place):
        results = suite.score(**fields)
    return [_totals(suite[name], scores, fields, shape) for name, scores in results.items()]


def _totals(
    metric: Metric, scores: Scores, fields: Mapping[str, list[Any]], shape: tuple[int, ...]
) -> _Totals:
    about = metric.name, scores.signature, metric.higher_is_better
    if scores.values is not None and type(metric).corpus_from is Metric.corpus_from:
        return _mean_totals(*about, scores.values.reshape(shape))
    # A corpus figure such as BLEU's is no mean, but is made from sums of each row's statistics.
    own = [name for name in ("candidates", *metric.needs, *metric.optional) if name in fields]
    with unwarned():
        single = np.array(
            [
                metric.score(**{name: fields[name][row : row + 1] for name in own}).totals
                for row in range(len(scores))
            ]
        )
    if not np.allclose(single.sum(axis=0), scores.totals):
        raise InputError(f"{metric.name} does not add up over rows, so it cannot be resampled")
    return _Totals(
        *about,
        single.reshape(*shape, -1),
        metric._corpus_of_each,
    )


def _rank_sets(metric: Metric, systems: Sequence[str], sets: Sequence[RatedRows]) -> list[Standing]:
    """Without resampling, which repeats texts and so biases every distance between two sets."""
    figures = np.empty(len(sets))
    for index, rows in enumerate(sets):
        fields = rows.fields(["candidates", *metric.needs], metric.optional)
        with placed(rows.place):
            figures[index] = metric.score(**fields).corpus
    return [
        Standing(
            metric.name,
            *(rank, systems[index], float(figures[index]), np.nan, np.nan, len(sets[index])),
            metric.signature,
        )
        for index, rank in _ranks(figures, metric.higher_is_better).items()
    ]


def _ranks(figures: Floats, higher_is_better: bool) -> dict[int, int]:
    """The rank of each index, best first. Equal figures share one."""
    merit = figures if higher_is_better else -figures
    order = np.argsort(-merit, kind="stable").tolist()
    return {index: 1 + int(np.sum(merit > merit[index])) for index in order}


def _rank(
    totals: _Totals,
    systems: Sequence[str],
    baseline: str | None,
    resampler: Resampler,
    trials: int,
    result: Comparison,
) -> None:
    usable = np.isfinite(totals.values).all(axis=(0, 2))
    values, count = totals.values[:, usable], int(usable.sum())
    if not count:
        raise InputError(f"{totals.name} has no item with a score for every system; fill them in")
    if count < usable.size:
        result.notes.append(
            f"{totals.name}: {usable.size - count} of {usable.size} items have a missing score "
            "for some system and are left out for all."
        )
    sums = values.sum(axis=1)
    figures = totals.figure(sums)
    draws = resampler.bootstrap(
        lambda counts: np.stack([totals.figure(counts @ each) for each in values], axis=1), count
    )
    if count == 1:
        draws = np.full_like(draws, np.nan)  # every resample of one item is the same
    order = _ranks(figures, totals.higher_is_better)
    for index, rank in order.items():
        low, high = resampler.interval(draws[:, index])
        standing = rank, systems[index], float(figures[index]), low, high, count
        result.standings.append(Standing(totals.name, *standing, totals.signature))

    pairs = [
        (a, b) for a, b in combinations(order, 2) if baseline in (None, systems[a], systems[b])
    ]

    def swapped_gaps(swaps: Any) -> Floats:
        moved = swaps.astype(np.float64) @ values
        gaps = [
            totals.figure(sums[a] - moved[a] + moved[b])
            - totals.figure(sums[b] - moved[b] + moved[a])
            for a, b in pairs
        ]
        return np.stack(gaps, axis=1)

    # Counting in blocks keeps memory from growing as trials × pairs.
    observed = np.array([abs(figures[a] - figures[b]) for a, b in pairs])
    scale = float(np.nanmax(np.abs(figures), initial=0))
    reached = replace(resampler, resamples=trials).flip(
        lambda swaps: np.sum(
            abs(swapped_gaps(swaps)) >= observed - 1e-12 * scale, 0, keepdims=True
        ),
        count,
        width=len(pairs),
    )
    for (a, b), gap, hits in zip(pairs, observed, reached.sum(axis=0), strict=True):
        difference, gaps = float(figures[a] - figures[b]), draws[:, a] - draws[:, b]
        result.tests.append(
            SystemTest(
                totals.name,
                systems[a],
                systems[b],
                difference,
                *resampler.interval(gaps),
                p_bootstrap=tail(np.abs(gaps - difference), gap, scale),
                p_randomisation=float(1 + hits) / (1 + trials) if trials and gap >= 0 else np.nan,
                rows=count,
            )
        )
