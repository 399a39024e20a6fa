"""A summary's sentences, each with its probability, its evidence and its faulty words."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from textmetrics.contract.explanation import Explanation
from textmetrics.core.terminal import html_text, printable

if TYPE_CHECKING:
    from rich.console import RenderableType

_BLUE, _ORANGE = "#1e82dc", "#f57800"
_NOTHING = "There is no sentence to check."
_MOST_PLOTTED = 40
# A text in parts, each marked or not.
Parts = list[tuple[str, bool]]


def _flat(text: str) -> str:
    return " ".join(f".{text}.".split())[1:-1]


def _marked(parts: Parts, colour: str) -> str:
    mark = f'<mark style="background:{colour}55;color:inherit">{{}}</mark>'
    return "".join((mark if marked else "{}").format(html_text(text)) for text, marked in parts)


def _bracketed(parts: Parts) -> Iterator[tuple[str, bool]]:
    """For where there may be no colour."""
    return ((printable(f"»{text}«" if marked else text), marked) for text, marked in parts)


@dataclass(frozen=True, eq=False, repr=False)
class CheckedSummary(Explanation):
    """``sentences`` is the row's entry of ``Scores.details``, whose offsets are into the texts."""

    candidate: str
    sources: Sequence[str]
    sentences: Sequence[dict[str, Any]]

    def _claim(self, sentence: dict[str, Any]) -> Parts:
        start, stop = sentence["span"]
        a, b = sentence.get("error") or (stop, stop)
        parts = ((start, a, False), (a, b, True), (b, stop, False))
        return [(_flat(self.candidate[i:j]), marked) for i, j, marked in parts if i < j]

    def _evidence(self, sentence: dict[str, Any]) -> Parts:
        """The support is marked; without span heads, all that the classifier read."""
        parts: Parts = []
        reached = None
        for source, start, stop in sentence["evidence"]:
            text = self.sources[source]
            if reached:
                follows = reached[0] == source and not text[reached[1] : start].strip()
                parts.append((" " if follows else " … ", False))
            support = sentence.get("source", source), sentence.get("support", (start, stop))
            parts.append((_flat(text[start:stop]), support == (source, (start, stop))))
            reached = source, stop
        return parts

    def _caption(self) -> str:
        if "support" in self.sentences[0]:
            return "Marked: the faulty words of an inconsistent sentence, and its support."
        return "Under each sentence is the evidence that it was checked against."

    def view_terminal(self) -> RenderableType:
        from rich.console import Group
        from rich.table import Table
        from rich.text import Text

        if not self.sentences:
            return Text(_NOTHING)
        table = Table("P(consistent)", "sentence and evidence", box=None, pad_edge=False)
        table.columns[1].overflow = "fold"
        for sentence in self.sentences:
            chance = sentence["probability"]
            for label, parts, colour, plain in (
                (f"{chance:.3f}", self._claim(sentence), _ORANGE, "bold"),
                ("", self._evidence(sentence), _BLUE, "dim"),
            ):
                styled = ((text, colour if marked else plain) for text, marked in _bracketed(parts))
                table.add_row(
                    Text(label, _BLUE if chance >= 0.5 else _ORANGE), Text.assemble(*styled)
                )
        return Group(Text(self._caption()), table)

    def view_html(self) -> str:
        if not self.sentences:
            return f"<p>{_NOTHING}</p>"
        blocks = (
            f'<div style="border-left:4px solid {_BLUE if s["probability"] >= 0.5 else _ORANGE};'
            'padding-left:.7em;margin:1em 0;overflow-wrap:anywhere">'
            f"<p><b>{s['probability']:.3f}</b> {_marked(self._claim(s), _ORANGE)}</p>"
            f'<p style="opacity:.85">{_marked(self._evidence(s), _BLUE)}</p></div>'
            for s in self.sentences
        )
        return f"<p>Each number is P(consistent). {self._caption()}</p>{''.join(blocks)}"

    def view_plot(self, figure: Any) -> None:
        doubtful = sorted(self.sentences, key=lambda s: s["probability"])[:_MOST_PLOTTED]
        shown = sorted(doubtful, key=lambda s: s["span"])
        figure.set_size_inches(10, 1.3 + 0.6 * len(shown))
        axes = figure.add_subplot(xlim=(0, 1), xlabel="P(consistent)")
        if len(shown) < len(self.sentences):
            axes.set_title(f"the {len(shown)} least consistent of {len(self.sentences)} sentences")
        chances = [sentence["probability"] for sentence in shown]
        colours = [_BLUE if chance >= 0.5 else _ORANGE for chance in chances]
        axes.bar_label(axes.barh(range(len(shown)), chances, color=colours), fmt=" %.2f")
        lines = ("".join(text for text, _ in _bracketed(self._claim(s))) for s in shown)
        labels = [textwrap.fill(line[:300], 64, max_lines=3, placeholder=" …") for line in lines]
        axes.set_yticks(range(len(shown)), labels, parse_math=False)
        axes.axvline(0.5, color="grey", linestyle=":")
        axes.spines[["top", "right"]].set_visible(False)
        axes.invert_yaxis()
