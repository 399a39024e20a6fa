"""What ``correlate`` and ``compare`` return, and how it is laid out as tables."""

from __future__ import annotations

import io
import json
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, is_dataclass
from typing import TYPE_CHECKING, Any, TypeVar

from textmetrics.core.errors import InputError
from textmetrics.core.storage import StrPath, atomic_path
from textmetrics.core.terminal import html_text, printable
from textmetrics.evaluation.tables import Table, interval, markdown_text, marked, number, p_text

if TYPE_CHECKING:
    from rich.console import RenderableType

    from textmetrics.evaluation.rated import RatedRows
    from textmetrics.evaluation.resampling import Floats
    from textmetrics.evaluation.scoring import Pair, Scored

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)

FORMAT_VERSION = 1
_UNITS = {"document": "documents", "system": "systems"}
_WIDEST_SUMMARY = 12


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
    ratings: Mapping[str, Floats]
    scores: Sequence[Scored]
    groups: Mapping[str | None, Any]
    pair: Pair | None


@dataclass(frozen=True)
class Standing:
    """A system's corpus figure under one metric."""

    metric: str
    rank: int
    system: str
    value: float
    low: float
    high: float
    rows: int
    signature: str


@dataclass(frozen=True)
class SystemTest:
    """``system`` ranks over ``versus``. The interval is of their difference; p is two-sided."""

    metric: str
    system: str
    versus: str
    difference: float
    low: float
    high: float
    p_bootstrap: float
    p_randomisation: float
    rows: int


def grouped(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups: dict[K, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def _pivot(title: str, figures: list[Figure], column: Callable[[Figure], str | None]) -> Table:
    columns = grouped(figures, column)
    rows = []
    for metric, line in grouped(figures, lambda f: f.metric).items():
        cells = {
            column(f): marked(
                f.value, [rival.value for rival in columns[column(f)]], f.statistic == "error_rate"
            )
            for f in line
        }
        count = str(max(f.rows for f in line))
        rows.append([metric, count, *(cells.get(name, "") for name in columns)])
    return Table(title, ["metric", "rows", *(name or "mean" for name in columns)], rows)


def _plain(value: Any) -> Any:
    if is_dataclass(value) and not isinstance(value, type):
        value = asdict(value)
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    return value


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class _Result(ABC):
    settings: dict[str, Any]
    notes: list[str] = field(default_factory=list)

    @abstractmethod
    def _tables(self) -> list[Table]: ...

    @abstractmethod
    def _signatures(self) -> dict[str, str]: ...

    @property
    def _interval_header(self) -> str:
        return f"{100 * self.settings['confidence']:g}% interval"

    def _footnotes(self) -> list[str]:
        settings = ", ".join(f"{key} {value}" for key, value in self.settings.items())
        signatures = [f"{name}: {signature}" for name, signature in self._signatures().items()]
        return [*signatures, *self.notes, f"Settings: {settings}."]

    def to_dict(self) -> dict[str, Any]:
        """Plain lists and dictionaries, with None for what is undefined."""
        content = {f.name: getattr(self, f.name) for f in fields(self) if f.name != "evidence"}
        header = {"format": f"textmetrics.{type(self).__name__.lower()}", "version": FORMAT_VERSION}
        return header | _plain(content)

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=1, allow_nan=False)

    def to_markdown(self) -> str:
        notes = "".join(f"- {markdown_text(note)}\n" for note in self._footnotes())
        return "\n".join([*(table.markdown() for table in self._tables()), notes])

    def to_latex(self) -> str:
        """Tables that need no package, with the signatures and notes as comments."""
        notes = "".join(f"% {printable(note)}\n" for note in self._footnotes())
        return "\n".join([*(table.latex() for table in self._tables()), notes])

    def _repr_html_(self) -> str:
        notes = "".join(f"<li>{html_text(note)}</li>" for note in self._footnotes())
        return "".join(table.html() for table in self._tables()) + f"<ul>{notes}</ul>"

    def __rich__(self) -> RenderableType:
        from rich.console import Group
        from rich.text import Text

        notes = (Text(printable(n), overflow="ignore", no_wrap=True) for n in self._footnotes())
        return Group(*(table.terminal() for table in self._tables()), *notes)

    def __repr__(self) -> str:
        from rich.console import Console

        out = io.StringIO()
        Console(file=out, width=200, color_system=None, force_jupyter=False).print(self, crop=False)
        return "\n".join(line.rstrip() for line in out.getvalue().splitlines())


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Correlations(_Result):
    """How well metrics agree with people. Print it, or see the ``to_`` methods."""

    rows: int
    missing_ratings: dict[str, int]
    metrics: list[MetricInfo]
    figures: list[Figure] = field(default_factory=list)
    tests: list[MetricTest] = field(default_factory=list)
    skews: list[Figure] = field(default_factory=list)
    agreement: list[Agreement] = field(default_factory=list)
    evidence: Evidence

    def figure(
        self,
        statistic: str = "pearson",
        *,
        metric: str | None = None,
        human: str | None = None,
        level: str = "segment",
        group: str | None = None,
    ) -> Figure:
        """One figure. ``metric`` and ``human`` may be left out where there is only one."""
        found = [
            each
            for each in self.figures
            if (each.statistic, each.level, each.group) == (statistic, level, group)
            and metric in (None, each.metric)
            and human in (None, each.human)
        ]
        if len(found) != 1:
            cure = "name the metric and the human aspect" if found else "see .figures and .notes"
            raise InputError(
                f"{len(found)} figures of {statistic} at the {level} level fit; {cure}"
            )
        return found[0]

    def to_html(self, path: StrPath | None = None) -> str:
        """The report: one self-contained page, also written to ``path`` if one is given."""
        from textmetrics.evaluation.report import report

        page = report(self)
        if path is not None:
            with atomic_path(path) as scratch:
                scratch.write_text(page, encoding="utf-8")
        return page

    def _signatures(self) -> dict[str, str]:
        return {metric.name: metric.signature for metric in self.metrics}

    def _tables(self) -> list[Table]:
        return [
            *self._detail_tables(),
            *self._test_tables(),
            *self._skew_tables(),
            *self._agreement_tables(),
            *self._summary_tables(),
        ]

    def _sections(self) -> dict[str, list[Figure]]:
        return grouped(self.figures, lambda each: f"{each.human}, {each.level} level")

    def _summary_tables(self) -> list[Table]:
        """What a paper prints: a line for each metric, with the best of each column in bold."""
        tables = []
        for title, figures in self._sections().items():
            overall = [each for each in figures if each.group is None]
            groups = len({each.group for each in figures})
            if 1 < groups <= _WIDEST_SUMMARY:
                for statistic, part in grouped(figures, lambda f: f.statistic).items():
                    name = f"Summary: {title}, {statistic}, {overall[0].grouping}"
                    tables.append(_pivot(name, part, lambda f: f.group))
            elif overall and (groups > 1 or len(self.metrics) > 1):
                name = f"Summary: {title}, {overall[0].grouping}"
                tables.append(_pivot(name, overall, lambda f: f.statistic))
        return tables

    def _detail_tables(self) -> list[Table]:
        tables = []
        for title, figures in self._sections().items():
            columns: dict[str | None, Callable[[Figure], str]] = {
                "metric": lambda f: f.metric,
                "statistic": lambda f: f.statistic,
                "grouping": lambda f: f.grouping,
                "rows": lambda f: str(f.rows),
                _UNITS.get(figures[0].level): lambda f: str(f.units),
                "value": lambda f: number(f.value),
                self._interval_header: lambda f: interval(f.low, f.high),
                "p": lambda f: p_text(f.p),
            }
            if any(each.threshold is not None for each in figures):
                columns["threshold"] = lambda f: "" if f.threshold is None else f"{f.threshold:.4g}"
            header = [name for name in columns if name]
            rows = [[columns[name](each) for name in header] for each in figures]
            tables.append(Table(title, header, rows, labels=3))
        return tables

    def _test_tables(self) -> list[Table]:
        header = ["better", "than", "in", "grouping", "rows", "lead", "p Williams", "p permutation"]
        tables = []
        for (human, level), tests in grouped(self.tests, lambda t: (t.human, t.level)).items():
            rows = []
            lines = grouped(tests, lambda t: (t.metric, t.versus, t.statistic, t.grouping))
            for labels, line in lines.items():
                p = {each.test: p_text(each.p) for each in line}
                counts = str(line[0].rows), number(line[0].lead)
                rows.append([*labels, *counts, p.get("williams", ""), p.get("permutation", "")])
            title = f"Does one metric beat another? {human}, {level} level, one-sided"
            tables.append(Table(title, header, rows, labels=4))
        return tables

    def _skew_tables(self) -> list[Table]:
        tables = []
        overall = [each for each in self.skews if each.group is None]
        for human, figures in grouped(overall, lambda each: each.human).items():
            lines = grouped(figures, lambda each: each.metric)
            header = ["metric", *(f"skew {f.skew:g}" for f in lines[figures[0].metric])]
            rows = [
                [metric, *(f"{number(f.value)} ({f.rows})" for f in line)]
                for metric, line in lines.items()
            ]
            title = (
                f"Skewed toward bad (-) or good (+) outputs: {human}, {figures[0].statistic} "
                f"(rows kept), {figures[0].grouping}"
            )
            tables.append(Table(title, header, rows))
        return tables

    def _agreement_tables(self) -> list[Table]:
        header = ["aspect", "rows", "ratings", "Krippendorff's alpha", "r of a rater with the rest"]
        rows = [
            [
                a.human,
                str(a.rows),
                str(a.ratings),
                *map(number, (a.krippendorff_alpha, a.rater_against_rest)),
            ]
            for a in self.agreement
        ]
        return [Table("Agreement between raters, all rows", header, rows)] if rows else []


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Comparison(_Result):
    """Systems ranked by each metric, best first, and tests of their differences."""

    standings: list[Standing] = field(default_factory=list)
    tests: list[SystemTest] = field(default_factory=list)

    def _signatures(self) -> dict[str, str]:
        return {each.metric: each.signature for each in self.standings}

    def _tables(self) -> list[Table]:
        tables, tests = [], grouped(self.tests, lambda each: each.metric)
        for metric, standings in grouped(self.standings, lambda each: each.metric).items():
            rows = [
                [
                    *(t.system, t.versus, number(t.difference, 4), interval(t.low, t.high, 4)),
                    *(p_text(t.p_bootstrap), p_text(t.p_randomisation)),
                ]
                for t in tests.get(metric, ())
            ]
            header = ["better", "than", "difference", self._interval_header]
            title = f"Does one system beat another? {metric}, two-sided"
            if rows:
                header += ["p bootstrap", "p randomisation"]
                tables.append(Table(title, header, rows, labels=2))
            rows = [
                [str(s.rank), s.system, str(s.rows), number(s.value, 4), interval(s.low, s.high, 4)]
                for s in standings
            ]
            header = ["rank", "system", "rows", metric, self._interval_header]
            tables.append(Table(f"Ranking by {metric}", header, rows, labels=2))
        return tables
