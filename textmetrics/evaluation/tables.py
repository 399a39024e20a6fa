"""Tables of plain text, and their terminal, Markdown, LaTeX and HTML forms."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from textmetrics.core.terminal import html_text, printable

if TYPE_CHECKING:
    from rich.console import RenderableType

_LATEX = {char: f"\\{char}" for char in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # After \\ or a rule, a bracket or a star would be read as an argument.
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "×": r"$\times$",
}


class Best(str):
    """A cell to be set in bold."""


@dataclass(frozen=True)
class Table:
    """The first ``labels`` columns hold names, and the others figures."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    labels: int = 1

    def terminal(self) -> RenderableType:
        from rich import box, table
        from rich.console import Group
        from rich.text import Text

        grid = table.Table(
            box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0)
        )
        for index, name in enumerate(self.header):
            justify = "left" if index < self.labels else "right"
            grid.add_column(Text(printable(name)), justify=justify, overflow="fold")  # type: ignore[arg-type]
        for row in self.rows:
            grid.add_row(*(Text(printable(c), "bold" if isinstance(c, Best) else "") for c in row))
        return Group(Text(printable(self.title), "bold"), grid, "")

    def markdown(self) -> str:
        rule = ["---" if index < self.labels else "---:" for index in range(len(self.header))]
        header, *rows = (
            [f"**{markdown_text(c)}**" if isinstance(c, Best) else markdown_text(c) for c in row]
            for row in (self.header, *self.rows)
        )
        body = "\n".join(f"| {' | '.join(line)} |" for line in (header, rule, *rows))
        return f"### {markdown_text(self.title)}\n\n{body}\n"

    def latex(self) -> str:
        header, *rows = (
            " & ".join(
                rf"\textbf{{{_latex(c)}}}" if isinstance(c, Best) else _latex(c) for c in row
            )
            + r" \\"
            for row in (self.header, *self.rows)
        )
        layout = "l" * self.labels + "r" * (len(self.header) - self.labels)
        lines = [
            r"\begin{table}[ht]\centering\small",
            rf"\caption{{{_latex(self.title)}}}",
            rf"\begin{{tabular}}{{{layout}}}",
            *(r"\hline", header, r"\hline", *rows, r"\hline"),
            r"\end{tabular}",
            r"\end{table}",
        ]
        return "\n".join(lines) + "\n"

    def html(self) -> str:
        def line(cells: Sequence[str], tag: str) -> str:
            parts = []
            for index, cell in enumerate(cells):
                text = f"<b>{html_text(cell)}</b>" if isinstance(cell, Best) else html_text(cell)
                kind = "label" if index < self.labels else "number"
                parts.append(f'<{tag} class="{kind}"><bdi>{text}</bdi></{tag}>')
            return f"<tr>{''.join(parts)}</tr>"

        return (
            f'<div class="scroll"><table><caption>{html_text(self.title)}</caption>'
            f"<thead>{line(self.header, 'th')}</thead>"
            f"<tbody>{''.join(line(row, 'td') for row in self.rows)}</tbody></table></div>"
        )


def markdown_text(text: str) -> str:
    # An underscore inside a word, and brackets that no link target follows, are plain already.
    return re.sub(
        r"[\\`*<>|&$~]|(?<![^\W_])_|_(?![^\W_])|\](?=[(\[:])", r"\\\g<0>", printable(text)
    )


def _latex(text: str) -> str:
    return "".join(_LATEX.get(char, char) for char in printable(text))


def number(value: float, decimals: int = 3) -> str:
    if math.isnan(value):
        return "NaN"
    return f"{value:z.{decimals}f}" if abs(value) < 1e7 else f"{value:.{decimals}e}"


def interval(low: float, high: float, decimals: int = 3) -> str:
    return "" if math.isnan(low) else f"[{number(low, decimals)}, {number(high, decimals)}]"


def p_text(p: float) -> str:
    if math.isnan(p):
        return ""
    return f"{p:.3f}" if p >= 0.00095 else f"{p:.0e}" if p >= 1e-99 else "<1e-99"


def marked(value: float, rivals: Collection[float], lowest: bool = False) -> str:
    """The value, in bold if it is the best of several."""
    defined = [rival for rival in rivals if not math.isnan(rival)]
    best = len(defined) > 1 and value == (min if lowest else max)(defined)
    return Best(number(value)) if best else number(value)
