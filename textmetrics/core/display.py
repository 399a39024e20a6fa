"""Users' text made safe to show."""

import html
import re

# Control codes drive a terminal, direction overrides reorder the text around them, and lone
# surrogates cannot be encoded.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str, limit: int | None = None) -> str:
    """One line of ``text`` with control codes spelled out, cut to ``limit`` characters."""
    if limit is not None and len(text) > limit:
        text = text[: limit - 1] + "…"
    return _UNSAFE.sub(lambda match: ascii(match.group())[1:-1], text)


def html_text(text: str, limit: int | None = None) -> str:
    """``text`` as the content of an HTML element or of a quoted attribute."""
    return html.escape(printable(text, limit))
