"""What ``correlate`` and ``compare`` return, and how it is laid out as tables."""

from __future__ import annotations

import io
import json
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field, fields, is_dataclass
from typing import TYPE_CHECKING, Any

from textmetrics.contract.scores import data_frame
from textmetrics.core.errors import InputError
from textmetrics.core.storage import StrPath, atomic_path
from textmetrics.core.terminal import printable
from textmetrics.evaluation.figures import (
    Agreement,
    Contrasts,
    Evidence,
    Figure,
    MetricInfo,
    MetricTest,
    Standing,
    SystemTest,
    grouped,
)
from textmetrics.evaluation.report.layout import items
from textmetrics.evaluation.report.systems import systems_table
from textmetrics.evaluation.report.tables import (
    Table,
    interval,
    markdown_text,
    marked,
    number,
    p_text,
)
from textmetrics.evaluation.scoring import joined_signature

if TYPE_CHECKING:
    from rich.console import Console, ConsoleOptions, RenderResult


FORMAT_VERSION = 1
_UNITS = {"document": "documents", "system": "systems"}
_WIDEST_SUMMARY = 12
_PAGE_WIDTH = 160  # characters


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
    def _tables(self, room: int = _PAGE_WIDTH) -> list[Table]: ...

    @abstractmethod
    def _page(self) -> str: ...

    @abstractmethod
    def _signatures(self) -> dict[str, str]: ...

    @property
    def interval_header(self) -> str:
        return f"{100 * self.settings['confidence']:g}% interval"

    def footnotes(self) -> list[str]:
        settings = ", ".join(f"{key} {value}" for key, value in self.settings.items())
        signatures = [f"{name}: {signature}" for name, signature in self._signatures().items()]
        return [*signatures, *self.notes, f"Settings: {settings}."]

    def to_dict(self) -> dict[str, Any]:
        """Plain lists and dictionaries, with None for what is undefined."""
        content = {
            f.name: getattr(self, f.name)
            for f in fields(self)
            if f.name not in ("evidence", "pairwise")
        }
        header = {"format": f"textmetrics.{type(self).__name__.lower()}", "version": FORMAT_VERSION}
        return header | _plain(content)

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=1, allow_nan=False)

    def to_markdown(self) -> str:
        notes = "".join(f"- {markdown_text(note)}\n" for note in self.footnotes())
        return "\n".join([*(table.markdown() for table in self._tables()), notes])

    def to_latex(self) -> str:
        """Tables that need no package, with the signatures and notes as comments."""
        notes = "".join(f"% {printable(note)}\n" for note in self.footnotes())
        return "\n".join([*(table.latex() for table in self._tables()), notes])

    def to_html(self, path: StrPath | None = None) -> str:
        """The report: one self-contained page, also written to ``path`` if one is given."""
        page = self._page()
        if path is not None:
            with atomic_path(path) as scratch:
                scratch.write_text(page, encoding="utf-8")
        return page

    def _frame(self, what: str, kinds: Mapping[str, Any]) -> Any:
        if what not in kinds:
            raise InputError(f"there is no table {what!r}; choose from {', '.join(kinds)}")
        names = [each.name for each in fields(kinds[what])]
        return data_frame(list(map(asdict, getattr(self, what))), columns=names)

    def _repr_html_(self) -> str:
        return "".join(table.html() for table in self._tables()) + items(self.footnotes())

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        from rich.text import Text

        yield from (table.terminal() for table in self._tables(options.max_width))
        yield from (Text(printable(n), overflow="ignore", no_wrap=True) for n in self.footnotes())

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

    def to_pandas(self, what: str = "figures") -> Any:
        """A DataFrame of ``figures``, ``tests``, ``skews``, ``agreement`` or ``metrics``."""
        kinds = {"figures": Figure, "tests": MetricTest, "skews": Figure}
        return self._frame(what, kinds | {"agreement": Agreement, "metrics": MetricInfo})

    def _page(self) -> str:
        from textmetrics.evaluation.report.page import report

        return report(self)

    def _signatures(self) -> dict[str, str]:
        return {metric.name: metric.signature for metric in self.metrics}

    def _tables(self, room: int = _PAGE_WIDTH) -> list[Table]:
        return [
            *self.detail_tables(),
            *self.test_tables(),
            *self.skew_tables(),
            *self.agreement_tables(),
            *self.summary_tables(),
        ]

    def _sections(self) -> dict[str, list[Figure]]:
        return grouped(self.figures, lambda each: f"{each.human}, {each.level} level")

    def summary_tables(self) -> list[Table]:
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

    def detail_tables(self) -> list[Table]:
        tables = []
        for title, figures in self._sections().items():
            columns: dict[str | None, Callable[[Figure], str]] = {
                "metric": lambda f: f.metric,
                "statistic": lambda f: f.statistic,
                "grouping": lambda f: f.grouping,
                "rows": lambda f: str(f.rows),
                _UNITS.get(figures[0].level): lambda f: str(f.units),
                "value": lambda f: number(f.value),
                self.interval_header: lambda f: interval(f.low, f.high),
                "p": lambda f: p_text(f.p),
            }
            if any(each.threshold is not None for each in figures):
                columns["threshold"] = lambda f: "" if f.threshold is None else f"{f.threshold:.4g}"
            header = [name for name in columns if name]
            rows = [[columns[name](each) for name in header] for each in figures]
            tables.append(Table(title, header, rows, labels=3))
        return tables

    def test_tables(self) -> list[Table]:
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

    def skew_tables(self) -> list[Table]:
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

    def agreement_tables(self) -> list[Table]:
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
    """Systems ranked by each metric in each group, best first, and tests of their differences."""

    standings: list[Standing] = field(default_factory=list)
    tests: list[SystemTest] = field(default_factory=list)
    baseline: str | None = None
    pairwise: bool = False
    evidence: Contrasts | None = None

    def to_pandas(self, what: str = "standings") -> Any:
        """A DataFrame of ``standings`` or ``tests``."""
        return self._frame(what, {"standings": Standing, "tests": SystemTest})

    def to_latex(self) -> str:
        """Tables that need no package. The last has the signatures and notes below it."""
        *others, summary = self._tables()
        return "\n".join([*(table.latex() for table in others), summary.latex(self.footnotes())])

    def footnotes(self) -> list[str]:
        groups = grouped(self.standings, lambda each: each.group)
        sizes = (
            f"{max(s.rows for s in own):,}" + f" in {g}" * (g is not None)
            for g, own in groups.items()
        )
        notes = [f"Items: {', '.join(sizes)}.", *super().footnotes()]
        if all(math.isnan(each.p_corrected) for each in self.tests):
            return notes
        legend = "Marks are clusters: each system beats all those of a later one"
        if self.baseline is not None:
            legend = f"Better (+), worse (-) or not surely different (=) from {self.baseline} (b)"
        test = "randomisation" if self.settings["trials"] else "bootstrap"
        level = 1 - self.settings["confidence"]
        return [f"{legend} (two-sided paired {test}, Holm-corrected p at most {level:g}).", *notes]

    def _page(self) -> str:
        from textmetrics.evaluation.report.systems_page import report

        return report(self)

    def _signatures(self) -> dict[str, str]:
        return {
            metric: joined_signature({each.group: each.signature for each in own})
            for metric, own in grouped(self.standings, lambda each: each.metric).items()
        }

    def _tables(self, room: int = _PAGE_WIDTH) -> list[Table]:
        details = [*self.test_tables(), *self.ranking_tables()] if self.pairwise else []
        return [*details, self.summary_table(room)]

    def summary_table(self, room: int = _PAGE_WIDTH) -> Table:
        level = 1 - self.settings["confidence"]
        return systems_table(self.standings, self.tests, self.baseline, level, room)

    def ranking_tables(self) -> list[Table]:
        return [
            Table(
                f"Ranking by {title}",
                ["rank", "system", "rows", own[0].metric, self.interval_header],
                [
                    [
                        str(s.rank),
                        s.system,
                        str(s.rows),
                        number(s.value, 4),
                        interval(s.low, s.high, 4),
                    ]
                    for s in own
                ],
                labels=2,
            )
            for title, own in grouped(self.standings, _column).items()
        ]

    def test_tables(self) -> list[Table]:
        header = ["better", "than", "difference", self.interval_header]
        header += ["p bootstrap", "p randomisation", "p corrected"]
        return [
            Table(
                f"Does one system beat another? {title}, two-sided",
                header,
                [
                    [
                        *(t.system, t.versus, number(t.difference, 4), interval(t.low, t.high, 4)),
                        *map(p_text, (t.p_bootstrap, t.p_randomisation, t.p_corrected)),
                    ]
                    for t in own
                ],
                labels=2,
            )
            for title, own in grouped(self.tests, _column).items()
        ]


def _column(record: Standing | SystemTest) -> str:
    return record.metric if record.group is None else f"{record.metric}, {record.group}"
