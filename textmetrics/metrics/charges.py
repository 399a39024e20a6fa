"""The explanation of the metrics that charge a penalty to each token."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from textmetrics.contract.explanation import Explanation
from textmetrics.core.arrays import Doubles, Ints
from textmetrics.core.terminal import html_text, printable
from textmetrics.text.segments import UNSPACED

if TYPE_CHECKING:
    from rich.console import RenderableType

_LISTED, _WORTH_LISTING = 5, 0.02
_CAPTION = "A word of the candidate pays if it is wrong, and one of the {} if it is missing."


class Charge(NamedTuple):
    """What the characters [start, stop) of one side's text cost."""

    side: str
    start: int
    stop: int
    text: str
    cost: float


def word_charges(side: str, text: str, spans: Ints, costs: Doubles) -> list[Charge]:
    """From each token's characters and cost. The pieces of a word go together."""
    words: list[list[Any]] = []
    for (start, stop), cost in zip(spans.tolist(), costs.tolist(), strict=True):
        start = stop - len(text[start:stop].lstrip())
        joint = text[start - 1 : start + 1] if start else " "
        if words and (
            start < words[-1][1]
            or start == stop
            or (joint.isalnum() and not UNSPACED.search(joint))
        ):
            words[-1][1:] = (
                max(stop, words[-1][1]) if start < stop else words[-1][1],
                words[-1][2] + cost,
            )
        else:
            words.append([start, stop, cost])
    return [Charge(side, a, b, text[a:b], cost) for a, b, cost in words]


def costliest(charges: list[Charge]) -> list[Charge]:
    worth = (charge for charge in charges if charge.cost >= _WORTH_LISTING)
    return sorted(worth, key=lambda charge: -charge.cost)[:_LISTED]


@dataclass(frozen=True, eq=False, repr=False)
class Charges(Explanation):
    """``texts`` has the candidate and what it was compared with; ``charges`` has their words.

    A cost of 1 is about one serious error. ``note`` names a penalty that lies on no word.
    """

    texts: dict[str, str]
    charges: list[Charge]
    note: str = ""

    def _caption(self) -> str:
        others = " or ".join(side for side in self.texts if side != "candidate")
        return f"{self.note} {_CAPTION.format(others) if others else ''}".strip()

    def _runs(self, side: str) -> Iterator[tuple[str, float]]:
        """The text in pieces, each with its cost."""
        text, reached = self.texts[side], 0
        for charge in (charge for charge in self.charges if charge.side == side):
            yield text[reached : charge.start], 0.0
            yield charge.text, charge.cost
            reached = charge.stop
        yield text[reached:], 0.0

    def view_terminal(self) -> RenderableType:
        from rich.console import Group
        from rich.table import Table
        from rich.text import Text

        lines = [Text(self._caption())]
        for side in self.texts:
            lines.append(Text(f"{side}: "))
            for run, cost in self._runs(side):
                style = "bold red" if cost > 0.25 else "yellow" if cost > 0.05 else ""
                lines[-1].append(printable(run), style)
        table = Table("side", "word", "cost", box=None, pad_edge=False)
        for charge in costliest(self.charges):
            table.add_row(charge.side, Text(printable(charge.text, width=60)), f"{charge.cost:.3f}")
        return Group(*lines, *[table] * bool(table.rows))

    def view_html(self) -> str:
        def marked(run: str, cost: float) -> str:
            shade = f"background:rgba(245,120,0,{cost / (cost + 0.4):.2f})"
            shown = html_text(run, multiline=True)
            return f'<span title="{cost:.3f}" style="{shade}">{shown}</span>' if cost else shown

        return f"<p>{html_text(self._caption())}</p>" + "".join(
            f'<small>{side}</small><p dir="auto" style="margin-top:0;overflow-wrap:anywhere">'
            f"{''.join(marked(*run) for run in self._runs(side))}</p>"
            for side in self.texts
        )

    def view_plot(self, figure: Any) -> None:
        shown = sorted(self.charges, key=lambda charge: -charge.cost)[:20]
        figure.set_size_inches(7, 1.6 + 0.25 * len(shown))
        axes = figure.add_subplot(xlabel="cost")
        axes.barh(range(len(shown)), [charge.cost for charge in shown])
        labels = [f"{printable(charge.text, width=30)} ({charge.side})" for charge in shown]
        axes.set_yticks(range(len(shown)), labels, parse_math=False)
        axes.invert_yaxis()
