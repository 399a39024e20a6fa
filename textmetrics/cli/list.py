"""``textmetrics list``."""

import json
import math
from typing import Annotated, Any

import typer

from textmetrics.cli.console import print_table
from textmetrics.core.errors import warn


def _describe(kind: str) -> dict[str, Any]:
    from textmetrics.contract.registry import metric_class

    metric = metric_class(kind)
    return {
        "name": kind,
        "needs": list(metric.needs),
        "optional": list(metric.optional),
        "range": [end if math.isfinite(end) else None for end in metric.range],
        "direction": "higher" if metric.higher_is_better else "lower",
        "higher_is_better": metric.higher_is_better,
        "set_level": metric.set_level,
        "summary": (metric.__doc__ or "").strip().partition("\n")[0],
    }


def _range_text(low: float | None, high: float | None) -> str:
    return f"{'-inf' if low is None else f'{low:g}'} to {'inf' if high is None else f'{high:g}'}"


def command(
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON array.")] = False,
) -> None:
    """List the metrics: what each needs, its range and its direction, at its defaults."""
    from textmetrics.contract.registry import metric_kinds

    metrics = []
    for kind in metric_kinds():
        try:
            metrics.append(_describe(kind))
        except (ImportError, AttributeError) as error:
            warn(f"{kind} cannot be loaded ({error}); reinstall the package that provides it")
    if as_json:
        print(json.dumps(metrics, indent=2))
        return
    print_table(
        ["name", "needs", "range", "better", "summary"],
        (
            [
                m["name"],
                ", ".join(m["needs"]),
                _range_text(*m["range"]),
                m["direction"],
                "[whole sets] " * m["set_level"] + m["summary"],
            ]
            for m in metrics
        ),
    )
