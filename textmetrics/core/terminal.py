"""Users' text, made safe to print."""

import html
import re

# Control characters start escape sequences, direction overrides reorder what follows them,
# and a lone surrogate cannot be encoded.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str, *, width: int | None = None, multiline: bool = False) -> str:
    """Spell out what a terminal would act on, and cut the result to ``width`` characters.

    Line feeds are kept if ``multiline``. Wrap the result in ``rich.text.Text`` before giving it
    to rich, which would otherwise read square brackets as markup.
    """

    def spell(match: re.Match[str]) -> str:
        return "\n" if multiline and match[0] == "\n" else ascii(match[0])[1:-1]

    safe = _UNSAFE.sub(spell, text)
    return safe if width is None or len(safe) <= width else safe[: width - 1] + "…"


def html_text(text: str, *, width: int | None = None, multiline: bool = False) -> str:
    """:func:`printable` text as the content of an HTML element or of a quoted attribute."""
    return html.escape(printable(text, width=width, multiline=multiline))
