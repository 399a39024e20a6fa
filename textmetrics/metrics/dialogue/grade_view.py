"""The explanation of GRADE: the dialogue graph, with its hops and attention."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from textmetrics.contract.explanation import Explanation
from textmetrics.core.arrays import Doubles, Ids
from textmetrics.core.terminal import html_text, printable
from textmetrics.metrics.word_columns import WORD_LIMIT, heights, linked_columns, spread

if TYPE_CHECKING:
    from rich.console import RenderableType

    from textmetrics.graph import DialogueGraphs

NO_PATH = 20
_COLOURS = {1: "#1e82dc", 2: "#1e9c6e", 3: "#8c46af"}
_FAR, _UNLINKED = "#f57800", "#b4b4b4"
_LEGEND = "blue 1 (the same word), green 2, purple 3, orange more, grey no path"


@dataclass(frozen=True, eq=False, repr=False)
class DialogueGraph(Explanation):
    """The keywords of both sides, and the links between them.

    Attributes:
        hops: [context, response]: the distance in the concept graph plus 1, or 20 for no path.
        attention: [layers, nodes, nodes]: the share of node i's attention that node j gets, as a
            mean over the heads. The context's keywords come first.
    """

    context_keywords: list[str]
    response_keywords: list[str]
    hops: Ids
    attention: Doubles

    @classmethod
    def of(
        cls, score: float, signature: str, graphs: DialogueGraphs | None, shares: Sequence[Any]
    ) -> DialogueGraph:
        if graphs is None:
            return cls(score, signature, [], [], np.zeros((0, 0), np.int32), np.zeros((1, 0, 0)))
        words, split = graphs.nodes[0], graphs.context_sizes[0]
        attention = np.zeros((len(shares), len(words), len(words)))
        attending = np.repeat(np.arange(len(words)), np.diff(graphs.indptr))
        attention[:, attending, graphs.indices] = [layer.mean(axis=1) for layer in shares]
        return cls(float(score), signature, words[:split], words[split:], graphs.hops(0), attention)

    def _links(self) -> list[tuple[int, int, int, float, str]]:
        """Both ends, the hops, the response word's mean attention, and a colour; nearest last."""
        split = len(self.context_keywords)
        paid = self.attention.mean(axis=0)[split:, :split]
        cells: Any = sorted(np.ndenumerate(self.hops), key=lambda cell: -cell[1])
        return [
            (i, j, hops, paid[j, i], _COLOURS.get(hops, _FAR if hops < NO_PATH else _UNLINKED))
            for (i, j), hops in cells
        ]

    def _caption(self) -> str:
        if self.hops.size:
            return (
                "Hops are the distance between two keywords in the concept graph, plus 1. "
                "Attention is what the response's word pays, as a mean over layers and heads."
            )
        words = ", ".join(self.context_keywords + self.response_keywords) or "none"
        return f"There are no links, since one side has no keyword. Keywords: {words}."

    def view_terminal(self) -> RenderableType:
        from rich.console import Group
        from rich.table import Table
        from rich.text import Text

        table = Table("context", "response", "hops", "attention", box=None, pad_edge=False)
        for i, j, hops, share, colour in reversed(self._links()):
            words = self.context_keywords[i], self.response_keywords[j]
            table.add_row(
                *(Text(printable(word, width=WORD_LIMIT)) for word in words),
                Text(str(hops) if hops < NO_PATH else "no path", style=colour),
                f"{share:.3f}",
            )
        return Group(Text(printable(self._caption())), *[table] * bool(self.hops.size))

    def view_html(self) -> str:
        caption = f"<p>{html_text(self._caption())}"
        if not self.hops.size:
            return caption + "</p>"
        left, right = heights(self.hops.shape)
        parts = []
        for i, j, hops, share, colour in self._links():
            words = f"{self.context_keywords[i]} – {self.response_keywords[j]}"
            parts.append(
                f'<path d="M200 {left[i]:.0f}L440 {right[j]:.0f}" stroke="{colour}" '
                f'stroke-opacity=".75" stroke-width="{0.5 + 14 * share:.1f}"><title>'
                f"{html_text(words, width=200)}: {hops} hops, attention {share:.3f}</title></path>"
            )
        sides = {"context": self.context_keywords, "response": self.response_keywords}
        drawing = linked_columns("The dialogue graph", sides, parts)
        return f"{caption} Width is attention, and colour is hops: {_LEGEND}.</p>{drawing}"

    def view_plot(self, figure: Any) -> None:
        figure.set_size_inches(7.5, 1.6 + 0.35 * max(*self.hops.shape, 2))
        axes = figure.add_subplot(xlim=(-0.5, 1.5), ylim=(1, -0.1), xticks=[], yticks=[])
        axes.set_frame_on(False)
        axes.set_xlabel(f"Width is attention. Hops: {_LEGEND}", color="grey", fontsize=9)
        left, right = map(spread, self.hops.shape)
        for i, j, _, share, colour in self._links():
            axes.plot([0, 1], [left[i], right[j]], color=colour, lw=0.4 + 10 * share, alpha=0.75)
        for title, side, places, x, anchor in (
            ("context", self.context_keywords, left, -0.03, "right"),
            ("response", self.response_keywords, right, 1.03, "left"),
        ):
            axes.text(x, -0.07, title, ha=anchor, color="grey")
            for word, y in zip(side, places, strict=True):
                label = printable(word, width=WORD_LIMIT)
                axes.text(x, y, label, ha=anchor, va="center", parse_math=False)
