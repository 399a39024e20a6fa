"""``correlate``: how well metrics agree with people."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from textmetrics.core.arrays import Doubles
from textmetrics.core.errors import InputError
from textmetrics.core.ragged import Ragged
from textmetrics.evaluation.dataset import Dataset, Names, coded
from textmetrics.evaluation.figures import Agreement, Evidence, MetricInfo
from textmetrics.evaluation.results import Correlations
from textmetrics.evaluation.scoring import (
    MetricValues,
    PairColumns,
    check_names,
    check_read,
    fit_once,
    listed,
    read_scores,
    run_by_group,
    run_metrics,
)
from textmetrics.evaluation.stats.resampling import Resampler
from textmetrics.io.rated import RatedRows

if TYPE_CHECKING:
    from textmetrics.evaluation.levels import Codes
    from textmetrics.evaluation.study import Layout

_RANKING = ("pearson", "spearman", "kendall", "pairwise_accuracy")
_BINARY = ("balanced_accuracy", "f1", "auc")
_NEEDS = {
    "soft_pairwise_accuracy": "the system level and both a system and an item column",
    "auc": "the segment level and labels that are all 0 or 1",
    "balanced_accuracy": "the segment level, labels that are all 0 or 1, and a threshold",
    "f1": "the segment level, labels that are all 0 or 1, and a threshold",
    "error_rate": "ranked pairs",
    "document": "ratings and an item column",
    "system": "ratings and a system column",
}
STATISTICS = (*_RANKING, "soft_pairwise_accuracy", *_BINARY, "error_rate")
LEVELS = ("segment", "document", "system")


def correlate(
    data: Any,
    metrics: Any = None,
    *,
    human: Names = None,
    scores: Names = None,
    lower_is_better: Names = None,
    group: str | None = None,
    system: str | None = None,
    item: str | None = None,
    where: Names = None,
    columns: Mapping[str, Names] | None = None,
    pairs: Names = None,
    reference_names: Names = None,
    levels: Names = None,
    statistics: Names = None,
    threshold_from: Any = None,
    threshold: float | None = None,
    better: str | None = None,
    worse: str | None = None,
    skew: bool = False,
    resamples: int = 1000,
    confidence: float = 0.95,
    seed: int = 0,
    threads: int | None = None,
    lang: str | None = None,
) -> Correlations:
    """Measure how well metrics agree with people. The guide to evaluation defines the figures.

    Args:
        data: A rated file, a WMT folder, a list of records, a mapping of columns, a DataFrame or an
            Arrow table.
        metrics: Specs or loaded metrics to run on the rows.
        human: Keys of ``human``, or columns. By default every key of ``human``, or else ``label``.
        scores: Columns of ready scores.
        lower_is_better: Those of ``scores`` that fall as quality rises.
        group: A column; each of its values gets its own figures, and then their mean is taken.
        system: The column of system names; by default ``system``, if there is one.
        item: The column of document names; by default ``doc_id``, if there is one.
        where: Conditions that rows must meet, each ``COLUMN=VALUE`` or ``COLUMN!=VALUE``.
        columns: Which columns hold a field, as in ``{"candidate": "output"}``.
        pairs: The language pairs of a WMT folder to read; by default all that have human scores.
        reference_names: Its references to use, as NAME, PAIR.NAME or ``all``; by default the first.
        levels: Of ``segment``, ``document`` and ``system``; by default all that the data allows.
        statistics: By default all that apply. The permutation test is on the first that has one.
        threshold_from: For binary labels, other rated rows on which to choose each threshold.
        threshold: For binary labels, a fixed threshold instead.
        better: For ranked pairs, the column of the better text; by default ``correct``.
        worse: The column of the worse text; by default ``incorrect``.
        skew: Also correlate on subsets skewed toward good and toward bad outputs.
        lang: The language of the candidates, for every metric; in a WMT folder, each pair's.
        resamples: Draws for each interval and permutation test; 0 leaves them out.
    """
    # This loads SciPy and Numba, which importing the package must not.
    from textmetrics.evaluation.study import Study

    resampler = Resampler(resamples, seed, confidence, threads)
    dataset = Dataset.open(
        data,
        columns=columns,
        where=where,
        group=group,
        scores=scores,
        pairs=pairs,
        reference_names=reference_names,
        human=listed(human),
    )
    rows, notes = dataset.rows, dataset.notes
    pair = _ranked_pair(rows, listed(human), better, worse)
    aspects = _aspects(rows, listed(human), pair)
    layout = _layout(dataset, system, item)
    if dataset.languages and (pair or threshold_from is not None):
        raise InputError("better, worse and threshold_from need files of rows, not a WMT folder")
    if threshold is not None and not (isinstance(threshold, Real) and math.isfinite(threshold)):
        raise InputError(f"threshold={threshold!r} is not a finite number; give one such as 0.5")
    if threshold is not None and threshold_from is not None:
        raise InputError("threshold and threshold_from both set the threshold; give only one")
    if skew and pair:
        raise InputError("ranked pairs have no ratings to skew by; leave out skew")
    cut = threshold is not None or threshold_from is not None
    plans = _plans(aspects, layout, pair, cut, listed(levels), listed(statistics), notes)
    tuning = None if threshold_from is None else _tuning_rows(threshold_from, rows, columns)

    ready = read_scores(dataset.scores, listed(lower_is_better), rows, pair)
    by_group = dataset.load_metrics(metrics, threads, lang)
    loaded = next(iter(by_group.values()))
    check_names([each.name for each in loaded] + [each.name for each in ready])
    check_read(loaded, rows)
    if dataset.languages:
        scored = [*run_by_group(by_group, rows, dataset.groups), *ready]
    else:
        loaded = fit_once(loaded, rows)
        scored = run_metrics(loaded, rows, pair) + ready
    tuned = []
    if tuning is not None:
        tuned = run_metrics(loaded, tuning, None)
        tuned += read_scores([each.name for each in ready], listed(lower_is_better), tuning, None)

    result = Correlations(
        rows=len(rows),
        metrics=[_info(each) for each in scored],
        missing_ratings={name: int(np.isnan(ratings).sum()) for name, ratings in aspects.items()},
        settings={"resamples": int(resamples), "confidence": float(confidence), "seed": int(seed)},
        evidence=Evidence(rows, aspects, scored, layout.groups, pair),
    )
    for name, ratings in aspects.items():
        thresholds = {}
        if threshold is not None:
            thresholds = {s.name: threshold if s.higher_is_better else -threshold for s in scored}
        elif tuning is not None and _is_binary(ratings):
            thresholds = {each.name: _threshold(each, tuning, name) for each in tuned}
        study = Study(name, ratings, scored, layout, plans[name], thresholds, resampler, notes)
        result.figures.extend(study.figures())
        result.tests.extend(study.tests())
        result.skews.extend(study.skews() if skew else ())
        if not pair and (single := rows.single_ratings(name, len(aspects) == 1)) is not None:
            result.agreement.append(_agreement(name, single))
    result.notes.extend(dict.fromkeys([*_counted(result), *notes]))
    return result


def _ranked_pair(
    rows: RatedRows, human: Sequence[str], better: str | None, worse: str | None
) -> PairColumns | None:
    if better is None and worse is None:
        implied = not human and rows.has("correct") and rows.has("incorrect")
        return ("correct", "incorrect") if implied else None
    if better is None or worse is None or better == worse or human:
        raise InputError("ranked pairs take two columns, better and worse, and no human")
    return better, worse


def _aspects(rows: RatedRows, human: Sequence[str], pair: PairColumns | None) -> dict[str, Doubles]:
    if pair:
        return {f"{pair[0]} over {pair[1]}": np.zeros(len(rows))}
    aspects = {name: rows.aspect(name) for name in human or rows.aspects()}
    for name, ratings in aspects.items():
        if np.isnan(ratings).all():
            raise InputError(f"no row of {rows.name} has a rating for {name!r}; name another")
    return aspects


def _is_binary(ratings: Doubles) -> bool:
    return bool(np.isin(ratings[~np.isnan(ratings)], (0, 1)).all())


def _layout(dataset: Dataset, system: str | None, item: str | None) -> Layout:
    from textmetrics.evaluation.study import Layout

    rows, notes = dataset.rows, dataset.notes

    def codes(column: str | None, default: str) -> Codes | None:
        if column is None:
            if not rows.has(default):
                return None
            if missing := rows.labels(default).count(None):
                notes.append(f"The column {default} is not used: {missing} rows lack it.")
                return None
        return coded(rows, column or default)[1]

    named = {"system": system is not None, "document": item is not None}
    return Layout(
        dataset.group, dataset.groups, codes(system, "system"), codes(item, "doc_id"), named
    )


def _possible(ratings: Doubles, layout: Layout, cut: bool) -> dict[str, tuple[str, ...]]:
    """The statistics that the data allows at each level."""
    binary = (_BINARY if cut else ("auc",)) if _is_binary(ratings) else ()
    plan = {"segment": (*binary, *_RANKING)}
    if layout.items is not None:
        plan["document"] = _RANKING
    if layout.systems is not None:
        plan["system"] = (*_RANKING, *["soft_pairwise_accuracy"] * (layout.items is not None))
    return plan


def _worth_showing(level: str, ratings: Doubles, layout: Layout) -> bool:
    """Whether a level that nobody asked for would say anything."""
    if level == "segment" or layout.named[level]:
        return True
    codes = layout.systems if level == "system" else layout.items
    assert codes is not None
    sizes = [np.unique(codes[rows], return_counts=True)[1] for rows in layout.groups.values()]
    if level == "system":
        return max(map(len, sizes)) > 2
    return not _is_binary(ratings) and max(size.max() for size in sizes) > 1


def _plans(
    aspects: Mapping[str, Doubles],
    layout: Layout,
    pair: PairColumns | None,
    cut: bool,
    levels: Sequence[str],
    statistics: Sequence[str],
    notes: list[str],
) -> dict[str, dict[str, list[str]]]:
    """For each aspect and level, the statistics to compute. What cannot be done is refused."""
    for kind, asked, known in (("level", levels, LEVELS), ("statistic", statistics, STATISTICS)):
        if unknown := [name for name in asked if name not in known]:
            raise InputError(f"there is no {kind} {unknown[0]!r}; choose from {', '.join(known)}")
    plans = {}
    for name, ratings in aspects.items():
        possible = {"segment": ("error_rate",)} if pair else _possible(ratings, layout, cut)
        shown = levels or [level for level in possible if _worth_showing(level, ratings, layout)]
        chosen = {
            level: [s for s in dict.fromkeys(statistics or allowed) if s in allowed]
            for level, allowed in possible.items()
            if level in shown
        }
        plans[name] = {level: names for level, names in chosen.items() if names}
        if "auc" in chosen.get("segment", ()) and not cut and not statistics:
            notes.append(f"{name}: for balanced accuracy and F1, give --threshold-from FILE.")
    done = {name for plan in plans.values() for level in plan for name in (level, *plan[level])}
    for name in (*statistics, *levels, *["f1"] * (cut and "balanced_accuracy" not in done)):
        if name not in done:
            need = _NEEDS.get(name, "ratings, and a level and a statistic that go together")
            raise InputError(f"{name} needs {need}; give that, or drop the option that asks for it")
    return plans


def _tuning_rows(data: Any, tested: RatedRows, columns: Mapping[str, Names] | None) -> RatedRows:
    rows = RatedRows.of(data, columns)
    if rows.records == tested.read.records:
        raise InputError(
            "a threshold chosen on the test rows flatters the metric; give a separate file"
        )
    return rows


def _threshold(metric: MetricValues, rows: RatedRows, aspect: str) -> float:
    from textmetrics.evaluation.stats.classification import best_threshold

    labels = rows.aspect(aspect)
    usable = ~np.isnan(labels) & ~np.isnan(metric.values)
    if set(labels[usable]) != {0, 1}:
        raise InputError(
            f"cannot choose a threshold for {metric.name} on {rows.name}: {aspect} must be 0 in "
            "some of its scored rows and 1 in the others"
        )
    return best_threshold(metric.values[usable], labels[usable])


def _info(metric: MetricValues) -> MetricInfo:
    missing = int(np.isnan(np.atleast_2d(metric.values)).any(axis=0).sum())
    return MetricInfo(
        metric.name,
        metric.signature,
        metric.higher_is_better,
        missing,
        metric.rows_per_second,
        metric.shares_pass,
    )


def _agreement(aspect: str, ratings: Ragged) -> Agreement:
    from textmetrics.evaluation.stats.agreement import krippendorff_alpha, rater_against_rest

    alpha, rest = krippendorff_alpha(ratings), rater_against_rest(ratings)
    return Agreement(aspect, alpha, rest, len(ratings), len(ratings.values))


def _counted(result: Correlations) -> list[str]:
    notes = [
        f"{name}: {count} of {result.rows} rows have a missing rating and are left out."
        for name, count in result.missing_ratings.items()
        if count
    ]
    for metric in result.metrics:
        if metric.missing_scores:
            notes.append(
                f"{metric.name}: {metric.missing_scores} of {result.rows} rows have a missing "
                "score and are left out of its figures and tests."
            )
        if not metric.higher_is_better:
            notes.append(f"{metric.name}: lower is better, so its scores were negated.")
    return notes
