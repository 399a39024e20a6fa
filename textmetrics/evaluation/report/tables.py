"""Tables of plain text, and their terminal, Markdown, LaTeX and HTML forms."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import zip_longest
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
    "↓": r"$\downarrow$",
}


class Best(str):
    """A cell to be set in bold."""


@dataclass(frozen=True)
class Table:
    """The first ``labels`` columns hold names, and the others figures.

    ``spans`` head the columns of figures, so many at a time. In a ``marked`` table a figure may
    end in a mark in brackets, which LaTeX raises.
    """

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    labels: int = 1
    spans: Sequence[tuple[str, int]] = ()
    marked: bool = False

    def _spanned(self, joint: str) -> list[str]:
        """The header with each column's span in it, for forms that cannot join cells."""
        above = [""] * self.labels + [name for name, size in self.spans for _ in range(size)]
        pairs = zip_longest(map(printable, above), map(printable, self.header))
        return [f"{span}{joint}{name}" if span else name for span, name in pairs]

    def terminal(self) -> RenderableType:
        from rich import box, table
        from rich.console import Group
        from rich.text import Text

        grid = table.Table(
            box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0)
        )
        for index, name in enumerate(self._spanned("\n")):
            justify = "left" if index < self.labels else "right"
            grid.add_column(Text(name), justify=justify, overflow="fold")  # type: ignore[arg-type]
        for row in self.rows:
            grid.add_row(*(Text(printable(c), "bold" if isinstance(c, Best) else "") for c in row))
        return Group(Text(printable(self.title), "bold"), grid, "")

    def markdown(self) -> str:
        rule = ["---" if index < self.labels else "---:" for index in range(len(self.header))]
        header, *rows = (
            [f"**{markdown_text(c)}**" if isinstance(c, Best) else markdown_text(c) for c in row]
            for row in (self._spanned(" "), *self.rows)
        )
        body = "\n".join(f"| {' | '.join(line)} |" for line in (header, rule, *rows))
        return f"### {markdown_text(self.title)}\n\n{body}\n"

    def latex(self, notes: Sequence[str] = ()) -> str:
        def cell(text: str, is_figure: bool) -> str:
            value, _, mark = text.partition(" ") if is_figure and self.marked else (text, "", "")
            value = rf"\textbf{{{_latex(value)}}}" if isinstance(text, Best) else _latex(value)
            return value + rf"\rlap{{$^{{{mark[1:-1]}}}$}}" * bool(mark)

        above = [rf"\multicolumn{{{size}}}{{c}}{{{_latex(name)}}}" for name, size in self.spans]
        head = [[""] * self.labels + above] * bool(above) + [list(map(_latex, self.header))]
        body = [[cell(c, k >= self.labels) for k, c in enumerate(row)] for row in self.rows]
        header, rows = ([" & ".join(row) + r" \\" for row in part] for part in (head, body))
        layout = "l" * self.labels + "r" * (len(self.header) - self.labels)
        # A signature has no spaces to break a line at.
        below = [re.sub(r",(?=\w+=)", r",\\allowbreak{}", _latex(n)) + r"\par" for n in notes]
        lines = [
            r"\begin{table}[ht]\centering\small",
            rf"\caption{{{_latex(self.title)}}}",
            rf"\begin{{tabular}}{{{layout}}}",
            *(r"\hline", *header, r"\hline", *rows, r"\hline"),
            r"\end{tabular}",
            *([r"\par\smallskip\raggedright\scriptsize", *below] if below else []),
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

        above = "".join(
            f'<th class="span" colspan="{size}"><bdi>{html_text(name)}</bdi></th>'
            for name, size in self.spans
        )
        above = above and f'<tr><td colspan="{self.labels}"></td>{above}</tr>'
        return (
            f'<div class="scroll"><table><caption>{html_text(self.title)}</caption>'
            f"<thead>{above}{line(self.header, 'th')}</thead>"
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
