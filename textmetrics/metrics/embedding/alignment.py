"""The explanation of the metrics that pair tokens."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from textmetrics.contract.explanation import Explanation
from textmetrics.core.arrays import Doubles
from textmetrics.core.errors import InputError
from textmetrics.core.terminal import html_text, printable
from textmetrics.metrics.word_columns import WORD_LIMIT, heights, linked_columns, spread

if TYPE_CHECKING:
    from rich.console import RenderableType

# An exact plan has under m + n links, but an entropic one has m * n.
MAX_LINKS = 2000
# Blue, purple and orange, from no cost to the highest; a blend of two would pass through grey.
_COLOURS = np.array([(30, 130, 220), (140, 70, 175), (245, 120, 0)])


class Link(NamedTuple):
    """A candidate token and a reference token, by position, that the metric paired."""

    candidate: int
    reference: int
    weight: float
    cost: float


@dataclass(frozen=True, eq=False, repr=False)
class Alignment(Explanation):
    """Which candidate tokens were paired with which reference tokens, and at what cost.

    ``weights`` and ``costs`` are [candidate tokens, reference tokens]. For ``kind="flow"`` the
    weights are a transport plan. For ``kind="match"`` they are non-zero where one token is the
    other's best match, and a cost is one minus a cosine.
    """

    candidate_tokens: Sequence[str]
    reference_tokens: Sequence[str]
    weights: Doubles
    costs: Doubles
    kind: Literal["flow", "match"] = "flow"

    def __post_init__(self) -> None:
        if self.kind not in ("flow", "match"):
            raise InputError(f"kind={self.kind!r} is unknown; use 'flow' or 'match'")
        shape = (len(self.candidate_tokens), len(self.reference_tokens))
        for name in ("weights", "costs"):
            matrix = np.asarray(getattr(self, name), dtype=np.float64)
            if matrix.shape != shape:
                raise InputError(f"{name} has shape {matrix.shape}; the tokens call for {shape}")
            object.__setattr__(self, name, matrix)

    @property
    def links(self) -> list[Link]:
        """The pairs with weight, in reading order; the heaviest ``MAX_LINKS`` at most."""
        flat = self.weights.ravel()
        cells = np.flatnonzero(flat > 1e-9)
        cells = np.sort(cells[np.argsort(-flat[cells], kind="stable")[:MAX_LINKS]])
        pairs = (divmod(int(cell), len(self.reference_tokens)) for cell in cells)
        return [Link(i, j, float(self.weights[i, j]), float(self.costs[i, j])) for i, j in pairs]

    def _caption(self, links: list[Link]) -> str:
        if not links:
            return "Nothing to pair: one side has no token with weight."
        caption = (
            "Each link moves weight from the candidate to the reference, at a cost per unit."
            if self.kind == "flow"
            else "Each link is a token's best match on the other side; its cost is 1 - cosine."
        )
        if len(links) == MAX_LINKS:
            share = sum(link.weight for link in links) / self.weights.sum()
            caption += f" Shown: the {MAX_LINKS} heaviest links, {share:.0%} of the weight."
        return caption

    def _styled(self, links: list[Link]) -> list[tuple[Link, float, str]]:
        """Each link with its relative thickness and its colour."""
        heaviest = max((link.weight for link in links), default=1.0)
        dearest = self._dearest(links)
        return [(link, link.weight / heaviest, _colour(link.cost / dearest)) for link in links]

    @staticmethod
    def _dearest(links: list[Link]) -> float:
        # The floor keeps the rounding noise of equal texts from filling the colour scale.
        return max([0.1, *(link.cost for link in links)])

    def view_terminal(self) -> RenderableType:
        from rich.console import Group
        from rich.table import Table
        from rich.text import Text

        links = self.links
        if not links:
            return Text(self._caption(links))
        table = Table("candidate", "reference", box=None, pad_edge=False)
        table.add_column("weight", justify="right")
        table.add_column("cost", justify="right")
        table.add_column("weight × cost")
        largest = max(1e-3, *(link.weight * link.cost for link in links))
        previous = -1
        for link, _, colour in self._styled(links):
            word = self.candidate_tokens[link.candidate] if link.candidate != previous else ""
            previous = link.candidate
            table.add_row(
                Text(printable(word, width=WORD_LIMIT)),
                Text(printable(self.reference_tokens[link.reference], width=WORD_LIMIT)),
                f"{link.weight:.3f}",
                f"{link.cost:.3f}",
                Text("█" * round(20 * link.weight * link.cost / largest), style=colour),
            )
        return Group(Text(self._caption(links)), table)

    def view_html(self) -> str:
        links = self.links
        caption = f"<p>{self._caption(links)}"
        if not links:
            return caption + "</p>"
        left, right = heights(self.weights.shape)
        parts = []
        for link, thickness, colour in self._styled(links):
            start, end = left[link.candidate], right[link.reference]
            words = self.candidate_tokens[link.candidate], self.reference_tokens[link.reference]
            parts.append(
                f'<path d="M200 {start:.0f}C320 {start:.0f} 320 {end:.0f} 440 {end:.0f}" '
                f'fill="none" stroke="{colour}" stroke-opacity=".75" '
                f'stroke-width="{0.5 + 9 * thickness:.1f}"><title>'
                f"{html_text(' → '.join(words), width=200)}: weight {link.weight:.3f}, "
                f"cost {link.cost:.3f}</title></path>"
            )
        sides = {"candidate": self.candidate_tokens, "reference": self.reference_tokens}
        return (
            f"{caption} Width is weight; colour runs from blue (cost 0) to orange "
            f"(cost {self._dearest(links):.2f}).</p>"
            + linked_columns("Links between tokens", sides, parts)
        )

    def view_plot(self, figure: Any) -> None:
        from matplotlib.cm import ScalarMappable
        from matplotlib.collections import LineCollection
        from matplotlib.colors import LinearSegmentedColormap, Normalize

        links, count = self.links, max(self.weights.shape)
        figure.set_size_inches(np.clip(2 + 0.55 * count, 8, 10) + 0.15 * min(count, 500), 3.8)
        axes = figure.add_subplot(xlim=(0, 1), ylim=(0, 1))
        top, bottom = (spread(size) for size in self.weights.shape)
        height = np.linspace(0, 1, 24)
        ease = height**2 * (3 - 2 * height)
        styled = self._styled(links)
        curves = [
            np.column_stack((bottom[j] + (top[i] - bottom[j]) * ease, height))
            for (i, j, _, _) in links
        ]
        widths = [0.4 + 9 * thickness for _, thickness, _ in styled]
        colours = [colour for _, _, colour in styled]
        axes.add_collection(LineCollection(curves, linewidths=widths, colors=colours, alpha=0.8))
        for side, tokens, places, title in (
            (axes.twiny(), self.candidate_tokens, top, "candidate"),
            (axes, self.reference_tokens, bottom, "reference"),
        ):
            labels = [printable(token, width=WORD_LIMIT) for token in tokens]
            crowded = count * max(map(len, labels), default=0) > 110
            side.set_xticks(places, labels, rotation=90 * crowded, parse_math=False)
            side.set(xlim=(0, 1), yticks=[], frame_on=False)
            side.set_xlabel(title, color="grey")
            side.tick_params(length=0)
        scale = LinearSegmentedColormap.from_list("cost", _COLOURS / 255)
        mappable = ScalarMappable(Normalize(0, self._dearest(links)), scale)
        figure.colorbar(mappable, ax=axes, label="cost (width is weight)", pad=0.01)


def _colour(share: float) -> str:
    channels = (round(np.interp(share, (0, 0.5, 1), stops)) for stops in _COLOURS.T)
    return "#" + "".join(f"{channel:02x}" for channel in channels)
