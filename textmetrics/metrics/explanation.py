"""Why a text got its score: in a terminal, in HTML, in a notebook and as a plot."""

from __future__ import annotations

import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from textmetrics.core.errors import InputError
from textmetrics.core.storage import StrPath, atomic_path
from textmetrics.core.terminal import html_text, printable

if TYPE_CHECKING:
    from rich.console import RenderableType

# An exact plan has under m + n links, but an entropic one has m * n.
MAX_LINKS = 2000
_TOKEN_LIMIT = 24
# Blue, purple and orange, from no cost to the highest; a blend of two would pass through grey.
_COLOURS = np.array([(30, 130, 220), (140, 70, 175), (245, 120, 0)])


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """One score and its signature. A subclass adds a view through the three ``_view`` methods."""

    score: float
    signature: str

    def _view_terminal(self) -> RenderableType:
        """What goes under the score. Wrap users' text in ``Text(printable(...))``."""
        return ""

    def _view_html(self) -> str:
        """What goes under the score. Pass users' text through ``html_text``."""
        return ""

    def _view_plot(self, figure: Any) -> None:
        """Size an empty matplotlib figure and draw on it."""
        figure.set_size_inches(6, 1.4)
        figure.add_subplot().barh(["score"], [self.score])

    def __repr__(self) -> str:
        return f"{type(self).__name__}(score={self.score:.4f}, signature={self.signature!r})"

    def __rich__(self) -> RenderableType:
        from rich.console import Group
        from rich.text import Text

        return Group(
            Text(f"score {self.score:.4f}", style="bold"),
            self._view_terminal(),
            Text(printable(self.signature), style="dim", overflow="ignore", no_wrap=True),
        )

    def __str__(self) -> str:
        from rich.console import Console

        out = io.StringIO()
        Console(file=out, width=100, color_system=None, force_jupyter=False).print(self, crop=False)
        return "\n".join(line.rstrip() for line in out.getvalue().splitlines())

    def _repr_html_(self) -> str:
        return (
            '<div style="font:14px system-ui,sans-serif">'
            f"<p><b>score {self.score:.4f}</b></p>{self._view_html()}"
            '<p style="opacity:.7;overflow-wrap:anywhere">'
            f"<code>{html_text(self.signature)}</code></p></div>"
        )

    def to_html(self, path: StrPath | None = None) -> str:
        """A self-contained page with no script, also written to ``path`` if one is given."""
        page = (
            '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
            '<meta name="viewport" content="width=device-width,initial-scale=1">'
            '<title>Explanation of a score</title></head><body style="max-width:50rem;'
            f'margin:2rem auto;padding:0 1rem">{self._repr_html_()}</body></html>\n'
        )
        if path is not None:
            with atomic_path(path) as scratch:
                scratch.write_text(page, encoding="utf-8")
        return page

    def plot(self, path: StrPath | None = None) -> Any:
        """A matplotlib figure: saved to ``path`` if one is given, else opened in pyplot."""
        try:
            from matplotlib.figure import Figure
        except ImportError as error:
            raise InputError(
                "plots need matplotlib; run: pip install 'textmetrics-engine[plot]'"
            ) from error
        if path is None:
            from matplotlib import pyplot

            figure = pyplot.figure(layout="constrained")
        else:
            figure = Figure(layout="constrained")
        self._view_plot(figure)
        name = printable(self.signature.partition(":")[0])
        figure.suptitle(f"{name} = {self.score:.4f}", parse_math=False)
        if path is not None:
            suffix = Path(path).suffix[1:].lower()
            if suffix not in figure.canvas.get_supported_filetypes():
                raise InputError(f"cannot draw {path}; end the name in .png, .svg or .pdf")
            with atomic_path(path) as scratch:
                figure.savefig(scratch, format=suffix, dpi=130)
        return figure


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
    weights: NDArray[np.float64]
    costs: NDArray[np.float64]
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

    def _view_terminal(self) -> RenderableType:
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
                Text(printable(word, width=_TOKEN_LIMIT)),
                Text(printable(self.reference_tokens[link.reference], width=_TOKEN_LIMIT)),
                f"{link.weight:.3f}",
                f"{link.cost:.3f}",
                Text("█" * round(20 * link.weight * link.cost / largest), style=colour),
            )
        return Group(Text(self._caption(links)), table)

    def _view_html(self) -> str:
        links = self.links
        caption = f"<p>{self._caption(links)}"
        if not links:
            return caption + "</p>"
        count = max(self.weights.shape)
        height = 22 * count + 34
        left, right = (34 + 22 * count * _spread(size) for size in self.weights.shape)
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
        for title, tokens, places, x, anchor in (
            ("candidate", self.candidate_tokens, left, 192, "end"),
            ("reference", self.reference_tokens, right, 448, "start"),
        ):
            parts.append(f'<g fill="currentColor" text-anchor="{anchor}">')
            parts.append(f'<text x="{x}" y="16" font-weight="bold">{title}</text>')
            parts.extend(
                f'<text x="{x}" y="{y + 5:.0f}">{html_text(token, width=_TOKEN_LIMIT)}</text>'
                for token, y in zip(tokens, places, strict=True)
            )
            parts.append("</g>")
        return (
            f"{caption} Width is weight; colour runs from blue (cost 0) to orange "
            f"(cost {self._dearest(links):.2f}).</p>"
            f'<svg role="img" aria-label="Links between tokens" viewBox="0 0 640 {height}" '
            f'style="width:100%;max-width:640px">{"".join(parts)}</svg>'
        )

    def _view_plot(self, figure: Any) -> None:
        from matplotlib.cm import ScalarMappable
        from matplotlib.collections import LineCollection
        from matplotlib.colors import LinearSegmentedColormap, Normalize

        links, count = self.links, max(self.weights.shape)
        figure.set_size_inches(np.clip(2 + 0.55 * count, 8, 10) + 0.15 * min(count, 500), 3.8)
        axes = figure.add_subplot(xlim=(0, 1), ylim=(0, 1))
        top, bottom = (_spread(size) for size in self.weights.shape)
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
            labels = [printable(token, width=_TOKEN_LIMIT) for token in tokens]
            crowded = count * max(map(len, labels), default=0) > 110
            side.set_xticks(places, labels, rotation=90 * crowded, parse_math=False)
            side.set(xlim=(0, 1), yticks=[], frame_on=False)
            side.set_xlabel(title, color="grey")
            side.tick_params(length=0)
        scale = LinearSegmentedColormap.from_list("cost", _COLOURS / 255)
        mappable = ScalarMappable(Normalize(0, self._dearest(links)), scale)
        figure.colorbar(mappable, ax=axes, label="cost (width is weight)", pad=0.01)


def _spread(count: int) -> NDArray[np.float64]:
    """The centres of ``count`` equal cells of the unit interval."""
    return (np.arange(count) + 0.5) / max(count, 1)


def _colour(share: float) -> str:
    channels = (round(np.interp(share, (0, 0.5, 1), stops)) for stops in _COLOURS.T)
    return "#" + "".join(f"{channel:02x}" for channel in channels)
