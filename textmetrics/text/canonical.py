"""One spelling for text, so that case and tokenisation cannot decide a learned score.

Checkpoints depend on this form: changing it changes their scores.
"""

import re
import unicodedata

from textmetrics.text.segments import WORD_OR_SIGN

_SIGNS = str.maketrans({"’": "'", "‘": "'", "`": "'", "“": '"', "”": '"', "。": "."})
# On text with one space between all words and signs.
_JOINS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"' '", '"'),
        (r"(?<=\w) n ' t\b", "n't"),
        (r"(?<=\w) ' (s|t|m|d|re|ve|ll|clock)\b", r"'\1"),
        (r"\b(can) (not)\b|\b(gon|wan) (na)\b|\b(got) (ta)\b", r"\1\2\3\4\5\6"),
        (r"(?<=\d) ([.,:]) (?=\d)", r"\1"),
        (r"(?<=\w) ([-/]) (?=\w)", r"\1"),
        (r" ([.,!?;:%)\]])", r"\1"),
        (r"([$£€#(\[]) ", r"\1"),
        (r'" ([^"]*) "', r'"\1"'),
    )
]


def canonical(text: str) -> str:
    """Lower case, plain quotes and ordinary spacing: "I DO N’T know ." is "i don't know."."""
    plain = unicodedata.normalize("NFKC", text).translate(_SIGNS).lower()
    spaced = " ".join(WORD_OR_SIGN.findall(plain))
    for pattern, replacement in _JOINS:
        spaced = pattern.sub(replacement, spaced)
    return spaced
