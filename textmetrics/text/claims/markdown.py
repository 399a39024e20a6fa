"""Markdown as lines of plain text, each with its role. No line of prose is lost."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import accumulate, zip_longest
from typing import Literal, NamedTuple

from markdown_it import MarkdownIt
from markdown_it.token import Token

from textmetrics.text.claims.placed import Placed
from textmetrics.text.segments import has_words

# Indented text, HTML and link definitions are read as the prose that they may be.
_BLOCKS = MarkdownIt().enable("table").disable(["code", "html_block", "reference", "inline"])
_INLINE = MarkdownIt().disable("text_join")
# The inline parser takes quadratic time on some texts, so a longer line is parsed in pieces.
_LONGEST_LINE = 4000
_LONGEST_HEADER = 100
_MARKUP = re.compile(r"[*_`\[<&\\]")
_TAG = re.compile(r"</?\w+ ?/?>")
_BAR = re.compile(r"(?<!\\)\|")
_BULLET = re.compile(r"^(?:[•◦▪●‣]|\[[ xX]\]) ")
_BOLD_LINE = re.compile(r"(\*\*|__)[^*_]*[^*_.!]\1:?")
_PROSE_FENCES = ("markdown", "md", "text", "txt", "plaintext")
_SENTENCE = re.compile(r"(?:# |// )?[A-Z][a-z]*(?: [^\s=;{}()<>_]+){2,}[.!]")
_TICKS = dict.fromkeys("✓✔✅", "yes") | dict.fromkeys("✗✘❌", "no")


class Line(NamedTuple):
    """``depth`` counts the lists round it. A table's row has ``cells``, each with its header."""

    role: Literal["heading", "text", "row"]
    depth: int
    body: Placed
    cells: tuple[tuple[Placed, Placed], ...] = ()


def _inline(raw: Placed) -> Iterator[Placed | str]:
    if not _MARKUP.search(raw.text):
        yield raw
        return
    at = 0
    for token in _INLINE.parseInline(raw.text)[0].children or ():
        written = token.markup if token.type == "text_special" else token.content
        if not written or (start := raw.text.find(written, at)) < 0:
            yield written
            continue
        if at and raw.text[at - 1].isdigit() and written[0].isdigit():
            yield raw[at:start]  # the stars of 2*3*4
        at = start + len(written)
        if token.type == "text_special":
            yield Placed(token.content, [raw.places[start]] * len(token.content))
        else:
            yield " " if _TAG.fullmatch(written) and token.type == "html_inline" else raw[start:at]


def _plain(raw: Placed) -> Placed:
    pieces = (raw[at : at + _LONGEST_LINE] for at in range(0, len(raw), _LONGEST_LINE))
    return Placed.join(*(part for piece in pieces for part in _inline(piece))).strip()


def _cells(row: Placed) -> list[Placed]:
    """Cut here, as the library gives no offsets and drops the cells that have no header."""
    cells = [_plain(cell.strip()) for cell in row.strip().strip("|").split(_BAR)]
    ticks = (_TICKS.get(cell.text.rstrip("\ufe0f")) for cell in cells)
    return [
        Placed(tick, [cell.places[0]] * len(tick)) if tick else cell
        for cell, tick in zip(cells, ticks, strict=True)
    ]


def _table(rows: list[Placed], depth: int) -> Iterator[Line]:
    nothing, headers, used = Placed.join(), _cells(rows[0]), set()
    short = [header if len(header) <= _LONGEST_HEADER else nothing for header in headers]
    for row in rows[2:]:
        cells = _cells(row)
        pairs = zip_longest(short[: len(cells)], cells, fillvalue=nothing)
        filled = {at: pair for at, pair in enumerate(pairs) if has_words(pair[1].text)}
        used |= {at for at, (header, _) in filled.items() if header}
        if filled:
            yield Line("row", depth + 1, row.strip(), tuple(filled.values()))
    for at, header in enumerate(headers):
        if at not in used:
            yield Line("heading", depth, header)


def _paragraph(token: Token, raw: Placed, is_heading: bool, depth: int) -> Iterator[Line]:
    at = 0
    for written in filter(None, map(str.strip, token.content.split("\n"))):
        at = max(at, raw.text.find(written, at))
        line, at = raw[at : at + len(written)], at + len(written)
        bare = line.without(_BULLET)
        heads = is_heading or (not depth and _BOLD_LINE.fullmatch(written))
        yield Line("heading" if heads else "text", depth or len(bare) < len(line), _plain(bare))


def read_markdown(text: str) -> Iterator[Line]:
    """Of fenced code, only the lines that read as sentences are kept."""
    # The library would make these changes too, but would move the offsets.
    text = text.replace("\r\n", " \n").replace("\r", "\n").replace("\0", " ")
    starts = [0, *accumulate(len(line) + 1 for line in text.split("\n"))]

    def lines(first: int, stop: int) -> list[Placed]:
        return [Placed.of(text, starts[n], starts[n + 1] - 1).strip() for n in range(first, stop)]

    def passed_over(stop: int) -> Iterator[Line]:
        """Such as "25.", an empty item to the library, or what is nested too deeply for it."""
        return (Line("text", 0, line.strip("> ")) for line in lines(reached, stop))

    reached = depth = 0
    is_heading = False
    for token in _BLOCKS.parse(text):
        depth += token.nesting * token.type.startswith("list_item")
        is_heading = token.nesting > 0 if token.type.startswith("heading") else is_heading
        if token.type not in ("inline", "fence", "table_open") or not token.map:
            continue
        first, stop = token.map
        if first < reached:  # a table's cell
            continue
        yield from passed_over(first)
        reached = stop
        if token.type == "table_open":
            yield from _table(lines(first, stop), depth)
        elif token.type == "fence":
            for line in lines(first + 1, stop):
                if token.info.strip() in _PROSE_FENCES or _SENTENCE.fullmatch(line.text):
                    yield Line("text", depth, _plain(line.strip("#/-* ")))
        else:
            raw = Placed.of(text, starts[first], starts[stop])
            yield from _paragraph(token, raw, is_heading, depth)
    yield from passed_over(len(starts) - 1)
