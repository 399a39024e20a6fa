"""The explanation of θ_I: the most important words, and which of them the summary missed."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from textmetrics.contract.explanation import Explanation
from textmetrics.core.arrays import Doubles
from textmetrics.core.terminal import html_text, printable

if TYPE_CHECKING:
    from rich.console import RenderableType

SHOWN_WORDS = 25
_WORD_LIMIT = 40
_HEADER = ("word", "importance", "in the summary")
_HELD, _MISSED = "#1e82dc", "#f57800"


@dataclass(frozen=True, eq=False, repr=False)
class Importance(Explanation):
    """Every word of the sources, the most important first.

    Attributes:
        parts: As in ``Scores.parts``.
        words: Each as it is first written, in lower case.
        importance: P_D^α / P_K^β, scaled to a sum of 1.
        summary_shares: Each word's relative frequency in the summary.
    """

    parts: dict[str, float]
    words: list[str]
    importance: Doubles
    summary_shares: Doubles

    @property
    def missed(self) -> list[str]:
        """The words that the summary lacks, the most important first."""
        return [self.words[index] for index in np.flatnonzero(self.summary_shares == 0)]

    def _headline(self) -> str:
        terms = ("redundancy", "relevance", "informativeness")
        held = self.importance[self.summary_shares > 0].sum()
        figures = ", ".join(f"{name} {self.parts[name]:.4f}" for name in terms)
        return f"{figures}; the summary's words hold {held:.0%} of the importance"

    def _lines(self) -> list[tuple[str, str, str]]:
        shown = zip(self.words[:SHOWN_WORDS], self.importance, self.summary_shares, strict=False)
        return [
            (word, f"{weight:.4f}", f"{share:.4f}" if share else "missed")
            for word, weight, share in shown
        ]

    def view_terminal(self) -> RenderableType:
        from rich.console import Group
        from rich.table import Table
        from rich.text import Text

        table = Table(*_HEADER, box=None, pad_edge=False)
        for word, weight, share in self._lines():
            style = _MISSED if share == "missed" else None
            table.add_row(Text(printable(word, width=_WORD_LIMIT)), weight, share, style=style)
        return Group(Text(self._headline()), table)

    def view_html(self) -> str:
        head = "".join(f'<th style="padding-right:2em">{name}</th>' for name in _HEADER)
        body = "".join(
            f"<tr><td><bdi>{html_text(word, width=_WORD_LIMIT)}</bdi></td><td>{weight}</td>"
            f'<td style="color:{_MISSED if share == "missed" else "inherit"}">{share}</td></tr>'
            for word, weight, share in self._lines()
        )
        return (
            f"<p>{html_text(self._headline())}</p>"
            f'<table style="text-align:left"><tr>{head}</tr>{body}</table>'
        )

    def view_plot(self, figure: Any) -> None:
        labels = [printable(word, width=_WORD_LIMIT) for word in self.words[:SHOWN_WORDS]]
        figure.set_size_inches(6, 1.6 + 0.22 * len(labels))
        axes = figure.add_subplot(xlabel="importance")
        held = self.summary_shares[:SHOWN_WORDS] > 0
        for which, colour, label in ((held, _HELD, _HEADER[2]), (~held, _MISSED, "missed")):
            if which.any():
                places = np.flatnonzero(which)
                axes.barh(places, self.importance[places], color=colour, label=label)
                axes.legend(loc="lower right")
        axes.set_yticks(range(len(labels)), labels, parse_math=False)
        axes.invert_yaxis()
