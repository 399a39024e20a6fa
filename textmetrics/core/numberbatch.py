"""How Numberbatch spells numbers."""

import re

_DIGITS = re.compile(r"\d{2,}")


def with_hashes(term: str) -> str:
    """A term with two digits in a row has ``#`` for each digit: 1969 is ``####``."""
    return re.sub(r"\d", "#", term) if _DIGITS.search(term) else term
