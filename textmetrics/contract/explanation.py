"""Why a text got its score: in a terminal, in HTML, in a notebook and as a plot."""

from __future__ import annotations

import io
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from textmetrics.core.errors import InputError
from textmetrics.core.storage import StrPath, atomic_path
from textmetrics.core.terminal import html_text, printable

if TYPE_CHECKING:
    from rich.console import RenderableType


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """One score and its signature. A subclass adds a view through the three ``_view`` methods."""

    score: float
    signature: str

    def view_terminal(self) -> RenderableType:
        """What goes under the score. Wrap users' text in ``Text(printable(...))``."""
        return ""

    def view_html(self) -> str:
        """What goes under the score. Pass users' text through ``html_text``."""
        return ""

    def view_plot(self, figure: Any) -> None:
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
            self.view_terminal(),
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
            f"<p><b>score {self.score:.4f}</b></p>{self.view_html()}"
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
            raise InputError("plots need matplotlib; run: pip install '.[plot]'") from error
        if path is None:
            from matplotlib import pyplot

            figure = pyplot.figure(layout="constrained")
        else:
            figure = Figure(layout="constrained")
        self.view_plot(figure)
        name = printable(self.signature.partition(":")[0])
        figure.suptitle(f"{name} = {self.score:.4f}", parse_math=False)
        if path is not None:
            suffix = Path(path).suffix[1:].lower()
            if suffix not in figure.canvas.get_supported_filetypes():
                raise InputError(f"cannot draw {path}; end the name in .png, .svg or .pdf")
            with atomic_path(path) as scratch:
                figure.savefig(scratch, format=suffix, dpi=130)
        return figure
