"""Two columns of words with links between them, in SVG. Links run from x = 200 to 440."""

from collections.abc import Mapping, Sequence

import numpy as np

from textmetrics.core.arrays import Doubles
from textmetrics.core.terminal import html_text

WORD_LIMIT = 24
_TOP, _LINE = 34, 22


def spread(count: int) -> Doubles:
    """The centres of ``count`` equal cells of the unit interval."""
    return (np.arange(count) + 0.5) / max(count, 1)


def heights(sizes: Sequence[int]) -> list[Doubles]:
    """Where each word of columns of these sizes stands."""
    return [_TOP + _LINE * max(sizes) * spread(size) for size in sizes]


def linked_columns(label: str, sides: Mapping[str, Sequence[str]], links: Sequence[str]) -> str:
    """``sides`` has each column's title and words, and ``links`` the elements between them."""
    sizes, parts = [len(words) for words in sides.values()], [*links]
    placed = zip(sides.items(), heights(sizes), (192, 448), ("end", "start"), strict=True)
    for (title, words), places, x, anchor in placed:
        parts.append(f'<g fill="currentColor" text-anchor="{anchor}">')
        parts.append(f'<text x="{x}" y="16" font-weight="bold">{title}</text>')
        parts.extend(
            f'<text x="{x}" y="{y + 5:.0f}">{html_text(word, width=WORD_LIMIT)}</text>'
            for word, y in zip(words, places, strict=True)
        )
        parts.append("</g>")
    return (
        f'<svg role="img" aria-label="{label}" viewBox="0 0 640 {_TOP + _LINE * max(sizes)}" '
        f'style="width:100%;max-width:640px">{"".join(parts)}</svg>'
    )
