"""The table of systems that a paper prints."""

from __future__ import annotations

import math
from collections.abc import Sequence

from textmetrics.evaluation.figures import Standing, SystemTest, grouped
from textmetrics.evaluation.report.tables import Best, Table, number


def _decimals(standings: Sequence[Standing]) -> int:
    """For three digits of the largest figure."""
    top = max((abs(each.value) for each in standings if math.isfinite(each.value)), default=0)
    return min(max(2 - math.floor(math.log10(top or 1)), 1), 8)


def _in_order(standings: Sequence[Standing]) -> list[str]:
    """By the first metric, and over several groups by the mean share of systems ahead."""
    shares: dict[str, list[float]] = {each.system: [] for each in standings}
    for own in grouped(standings, lambda each: each.group).values():
        first = [each for each in own if each.metric == own[0].metric]
        for each in first:
            shares[each.system].append((each.rank - 0.5) / len(first))
    return sorted(shares, key=lambda s: sum(shares[s]) / len(shares[s]) if shares[s] else 1)


def systems_table(
    standings: Sequence[Standing],
    tests: Sequence[SystemTest],
    baseline: str | None,
    level: float,
    room: int,
) -> Table:
    """Groups stand side by side if that fits in ``room`` characters, else one below another."""
    by_metric = grouped(standings, lambda each: each.metric)
    decimals = {metric: _decimals(own) for metric, own in by_metric.items()}
    heads = {m: m if own[0].higher_is_better else f"{m} ↓" for m, own in by_metric.items()}
    marks = {(s.group, s.metric, s.system): s.cluster for s in standings if s.cluster}
    signs = {}
    for test in tests if baseline is not None else ():
        if not math.isnan(test.p_corrected):
            for name, sign in ((test.system, "+"), (test.versus, "-")):
                found = sign if test.p_corrected <= level else "="
                signs[test.group, test.metric, name] = "b" if name == baseline else found
    cells = {}
    for each in standings:
        key = each.group, each.metric, each.system
        mark = marks.get(key) or signs.get(key)
        text = number(each.value, decimals[each.metric]) + f" ({mark})" * bool(mark)
        cells[key] = Best(text) if each.rank == 1 else text

    groups = grouped(standings, lambda each: each.group)
    title = f"Systems by {', '.join(by_metric)}"
    columns = [(group, metric) for group in groups for metric in by_metric]
    header = ["system", *(heads[metric] for _, metric in columns)]
    rows = [[s, *(cells.get((*c, s), "") for c in columns)] for s in _in_order(standings)]
    width = sum(2 + max(map(len, column)) for column in zip(header, *rows, strict=True))
    if width <= room or len(groups) == 1:
        spans = [(group, len(by_metric)) for group in groups if group is not None]
        return Table(title, header, rows, spans=spans, marked=True)
    rows = [
        [str(group), system, *(cells.get((group, metric, system), "") for metric in by_metric)]
        for group, own in groups.items()
        for system in _in_order(own)
    ]
    return Table(title, ["group", "system", *heads.values()], rows, labels=2, marked=True)
