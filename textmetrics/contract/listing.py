"""An explanation that is a table: questions with their answers, or clauses with their matches."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from textmetrics.contract.explanation import Explanation
from textmetrics.core.terminal import html_text, printable

if TYPE_CHECKING:
    from rich.console import RenderableType

_CELL_LIMIT, _LABEL_LIMIT, _BARS = 1000, 50, 60


def _cell(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "" if value is None else f"{value:.3f}" if isinstance(value, float) else str(value)


@dataclass(frozen=True, eq=False, repr=False)
class Listing(Explanation):
    """``entries`` are the row's ``Scores.details``. A plot has a bar of each one's ``_bar``."""

    caption: str
    entries: list[dict[str, Any]]
    _label: str
    _bar: str

    def view_terminal(self) -> RenderableType:
        from rich.console import Group
        from rich.table import Table
        from rich.text import Text

        table = Table(box=None, pad_edge=False, leading=1)
        for name in self.entries[0] if self.entries else ():
            table.add_column(name, overflow="fold")
        for entry in self.entries:
            table.add_row(*(Text(printable(_cell(v), width=_CELL_LIMIT)) for v in entry.values()))
        return Group(Text(self.caption), table)

    def view_html(self) -> str:
        def line(tag: str, values: Any) -> str:
            cells = (html_text(_cell(value), width=_CELL_LIMIT) for value in values)
            opening = f'<{tag} style="padding:.3em 1em .3em 0;vertical-align:top"><bdi>'
            return f"<tr>{''.join(f'{opening}{cell}</bdi></{tag}>' for cell in cells)}</tr>"

        lines = [line("th", entry) for entry in self.entries[:1]]
        lines += [line("td", entry.values()) for entry in self.entries]
        table = f'<table style="text-align:left">{"".join(lines)}</table>'
        return f"<p>{html_text(self.caption)}</p>{table}"

    def view_plot(self, figure: Any) -> None:
        shown = self.entries[:_BARS]
        more = f" (the first {_BARS} of {len(self.entries)})" * (len(self.entries) > _BARS)
        figure.set_size_inches(8, 1.6 + 0.22 * len(shown))
        axes = figure.add_subplot(xlabel=self._bar + more)
        axes.barh(range(len(shown)), [entry[self._bar] for entry in shown])
        labels = [printable(entry[self._label], width=_LABEL_LIMIT) for entry in shown]
        axes.set_yticks(range(len(shown)), labels, parse_math=False)
        axes.invert_yaxis()
