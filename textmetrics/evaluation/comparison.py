"""``compare``: which of several systems is better on one test set, or on each of several."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from textmetrics.contract.metric import Metric
from textmetrics.contract.suite import Suite
from textmetrics.core.arrays import Doubles, Ints, Mask
from textmetrics.core.columns import nested_column, text_column
from textmetrics.core.errors import InputError
from textmetrics.evaluation.dataset import Dataset, Names, coded
from textmetrics.evaluation.figures import Contrasts, Standing
from textmetrics.evaluation.ranking import Ranking, SystemScores, mean_figure, ranks
from textmetrics.evaluation.results import Comparison
from textmetrics.evaluation.scoring import (
    MetricValues,
    check_names,
    check_read,
    fit_once,
    listed,
    placed,
    read_scores,
    row_totals,
)
from textmetrics.evaluation.stats.resampling import Resampler, check_count
from textmetrics.io.rated import RatedRows
from textmetrics.io.records import Records
from textmetrics.io.systems.files import system_block

MAX_SYSTEMS = 200


@dataclass(frozen=True)
class _Grid:
    """The row of each [system, item] of one group, over the items that all its systems have."""

    group: str | None
    systems: list[str]
    rows: Ints

    def say(self, text: str) -> str:
        return text if self.group is None else f"{self.group}: {text}"


def compare(
    data: Any,
    metrics: Any = None,
    *,
    references: Any = None,
    sources: Any = None,
    contexts: Any = None,
    scores: Names = None,
    lower_is_better: Names = None,
    group: str | None = None,
    system: str | None = None,
    item: str | None = None,
    where: Names = None,
    columns: Mapping[str, Names] | None = None,
    pairs: Names = None,
    reference_names: Names = None,
    baseline: str | None = None,
    pairwise: bool = False,
    resamples: int = 1000,
    trials: int = 10_000,
    confidence: float = 0.95,
    seed: int = 0,
    threads: int | None = None,
    lang: str | None = None,
) -> Comparison:
    """Rank systems by each metric's corpus figure, and test their differences.

    Args:
        data: With ``references``, ``sources`` or ``contexts``, a mapping from each system's name
            to its outputs. Otherwise a WMT folder, or rows as :func:`correlate` takes them, one
            for each system and item.
        metrics: Specs or loaded metrics.
        scores: Columns of ready scores, which are averaged.
        lower_is_better: Those of ``scores`` that fall as quality rises.
        group: A column; each of its values is a test set. In a WMT folder, ``pair``.
        system: The column of system names; by default ``system``.
        item: The column that pairs rows across systems; by default ``doc_id``, or else ``id``.
        pairs: The language pairs of a WMT folder to read; by default all.
        reference_names: Its references to use, as NAME, PAIR.NAME or ``all``; by default the first.
        baseline: Test each system against this one only, not against every other.
        pairwise: Also show the intervals and every test. ``tests`` has those in any case.
        lang: The language of the candidates, for every metric; in a WMT folder, each pair's.
        resamples: Draws of the paired bootstrap, for the intervals and its test.
        trials: Draws of the randomisation test.
    """
    resampler = Resampler(resamples, seed, confidence, threads)
    check_count("trials", trials)
    fields = {"references": references, "sources": sources, "contexts": contexts}
    fields = {name: column for name, column in fields.items() if column is not None}
    if fields or (isinstance(data, Mapping) and system is None and "system" not in data):
        if any(option is not None for option in (scores, group, system, item, where, columns)):
            raise InputError(
                "scores, group, system, item, where and columns need rows; leave them out when "
                "giving each system's outputs"
            )
        data = _rows_of_systems(data, fields)
    dataset = Dataset.open(
        data,
        columns=columns,
        where=where,
        group=group,
        scores=scores,
        pairs=pairs,
        reference_names=reference_names,
    )
    rows, notes = dataset.rows, dataset.notes
    grids = list(_grids(dataset, system or "system", item))
    systems = list(dict.fromkeys(name for grid in grids for name in grid.systems))
    if not 2 <= len(systems) <= MAX_SYSTEMS:
        raise InputError(f"there are {len(systems)} systems; give from 2 to {MAX_SYSTEMS}")
    if baseline is not None and baseline not in systems:
        raise InputError(f"the baseline {baseline!r} is not a system; use one of {systems[:20]}")

    ready = read_scores(dataset.scores, listed(lower_is_better), rows, None)
    loaded = dataset.load_metrics(metrics, threads, lang)
    check_names([each.name for each in loaded[grids[0].group]] + [each.name for each in ready])
    check_read(loaded[grids[0].group], rows, fields)

    settings = {"resamples": int(resamples), "trials": int(trials), "seed": int(seed)}
    result = Comparison(
        settings=settings | {"confidence": float(confidence)},
        notes=notes,
        baseline=baseline,
        pairwise=pairwise,
        evidence=(evidence := Contrasts(rows, [])),
    )
    for grid in grids:
        if baseline not in (None, *grid.systems):
            notes.append(grid.say(f"there is no {baseline}, so there are no tests."))
        by_row = [metric for metric in loaded[grid.group] if not metric.set_level]
        found = [*_run(by_row, rows, grid), *(_averaged(each, grid) for each in ready)]
        for at, own in enumerate(filter(None, (_complete(each, grid, notes) for each in found))):
            ranking = Ranking(own, grid.group, baseline, resampler, trials)
            result.standings.extend(ranking.standings())
            result.tests.extend(ranking.tests)
            evidence.segments.extend(() if at else ranking.contrasts())
            if needed := ranking.draws_needed:
                cause = f"the draws are too few to correct {len(ranking.tests)} tests"
                notes.append(grid.say(f"{cause}; give --trials {needed} or --baseline."))
        for metric in (metric for metric in loaded[grid.group] if metric.set_level):
            result.standings.extend(_rank_sets(metric, rows, grid))
            notes.append(
                f"{metric.name} scores each system's set as a whole, so it has no intervals "
                "and no tests."
            )
    ranked = {each.metric for each in result.standings}
    for name in (each.name for each in found if each.name not in ranked):
        raise InputError(f"{name} has no item with a score for every system; fill them in")
    notes[:] = dict.fromkeys(notes)
    return result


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
    if not any(texts.values()):
        raise InputError("there are no outputs; give at least one for each system")
    items = {"doc_id": list(map(str, range(lengths[0][1])))}
    cure = "give that too, as with --references or --sources"
    read = Records(
        [
            system_block(
                name, "segment", {"system": name, "candidates": own, **items, **shared}, cure
            )
            for name, own in texts.items()
        ]
    )
    return RatedRows("the data", read, range(len(read)))


def _grids(dataset: Dataset, system: str, item: str | None) -> Iterator[_Grid]:
    rows = dataset.rows
    item = item or ("id" if rows.has("id") and not rows.has("doc_id") else "doc_id")
    (names, systems), (keys, items) = coded(rows, system), coded(rows, item)
    for group, members in dataset.groups.items():
        (own, down), (_, across) = (
            np.unique(codes[members], return_inverse=True) for codes in (systems, items)
        )
        firsts = np.unique(down * len(members) + across, return_index=True)[1]
        for row in np.delete(members, firsts)[:1].tolist():
            raise InputError(
                f"{rows.place(row)}: a second row for {system}={names[systems[row]]} and "
                f"{item}={keys[items[row]]}; name a column that tells items apart with --item"
            )
        shared = np.bincount(across) == len(own)
        kept = firsts[shared[across[firsts]]]
        grid = _Grid(group, [names[code] for code in own], members[kept].reshape(len(own), -1))
        if not shared.any():
            raise InputError(
                grid.say(
                    f"no value of {item} occurs for every system; name the column that pairs "
                    "their rows with --item, or drop systems with --where"
                )
            )
        if lacking := np.count_nonzero(~shared):
            dataset.notes.append(
                grid.say(f"{lacking} of {len(shared)} items lack some system and are left out.")
            )
        yield grid


def _means(name: str, signature: str, up: bool, grid: _Grid, values: Doubles) -> SystemScores:
    totals = np.stack([values, np.ones_like(values)], axis=-1)
    return SystemScores(name, signature, up, grid.systems, grid.rows, values, totals, mean_figure)


def _averaged(ready: MetricValues, grid: _Grid) -> SystemScores:
    values = ready.values[grid.rows] * (1 if ready.higher_is_better else -1)
    return _means(ready.name, ready.signature, ready.higher_is_better, grid, values)


def _run(metrics: Sequence[Metric], rows: RatedRows, grid: _Grid) -> Iterator[SystemScores]:
    if not metrics:
        return
    # Fitted on one system's rows, so that the table does not follow the number of systems.
    suite = Suite(fit_once(metrics, rows.take(grid.rows[0].tolist())))
    rows = rows.take(grid.rows.ravel().tolist())
    with placed(rows.place):
        results = suite.score(**rows.fields(["candidates", *suite.needs], suite.optional))
    for name, scores in results.items():
        metric = suite[name]
        about, totals = (
            (name, scores.signature, metric.higher_is_better),
            row_totals(metric, scores),
        )
        assert scores.values is not None
        values = scores.values.reshape(grid.rows.shape)
        if totals is None:
            yield _means(*about, grid, values)
        else:
            totals = totals.reshape(*values.shape, -1)
            yield SystemScores(
                *about, grid.systems, grid.rows, values, totals, metric.corpus_of_each
            )


def _complete(scores: SystemScores, grid: _Grid, notes: list[str]) -> SystemScores | None:
    """Without the systems that have no score, and the items on which some other has none."""
    known: Any = np.isfinite(scores.totals).all(axis=2)
    systems: Mask = known.any(axis=1)
    items = known[systems].all(axis=0) & systems.any()
    if not items.any():
        notes.append(grid.say(f"{scores.name} has no item with a score for every system."))
        return None
    if unscored := [name for name, has in zip(scores.systems, systems, strict=True) if not has]:
        notes.append(grid.say(f"{scores.name} has no scores for {', '.join(unscored)}."))
    if lacking := np.count_nonzero(~items):
        notes.append(
            grid.say(
                f"{scores.name}: {lacking} of {items.size} items have a missing score for some "
                "system and are left out for all."
            )
        )
    return scores.take(systems, items)


def _rank_sets(metric: Metric, rows: RatedRows, grid: _Grid) -> Iterator[Standing]:
    """Without resampling, which repeats texts and so biases every distance between two sets."""
    figures = np.empty(len(grid.systems))
    for index, own in enumerate(map(rows.take, grid.rows.tolist())):
        fields = own.fields(["candidates", *metric.needs], metric.optional)
        with placed(own.place):
            figures[index] = metric.score(**fields).corpus
    for index, rank in ranks(figures, metric.higher_is_better).items():
        yield Standing(
            *(metric.name, rank, grid.systems[index], float(figures[index]), np.nan, np.nan),
            *(grid.rows.shape[1], metric.signature, grid.group, None, metric.higher_is_better),
        )
