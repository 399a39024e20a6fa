"""One spelling of a story, whatever its case, tokenisation and names.

Checkpoints depend on this form: changing it changes their scores.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterable

from textmetrics.text.canonical import canonical
from textmetrics.text.stop_words import ENGLISH

# Given to women and men alike, and one piece in most vocabularies.
STAND_IN = "Alex"
_LOWER = STAND_IN.lower()

# Dialogue that was reordered has unmatched quotation marks, which would give the edit away.
_SIGNS = str.maketrans(
    dict.fromkeys("‘’`´ʼ", "'")
    | dict.fromkeys('"“”„«»*', " ")
    | dict.fromkeys("–—", "--")
    | dict.fromkeys("\u200b\u00ad\ufeff", "")
)
_ESCAPES = {
    **{"-lrb-": "(", "-rrb-": ")", "-lsb-": "[", "-rsb-": "]", "<newline>": " "},
    **{"&apos;": "'", "&quot;": " ", "&amp;": "&", "@-@": "-"},
}
_ESCAPE = re.compile("|".join(_ESCAPES))
_PLACEHOLDER = re.compile(r"\[ ?(?:male|female|neutral) ?\]")
_SINGLE_QUOTE = re.compile(r"'(?!\s*+(?:s|t|m|d|re|ve|ll|clock)\b)")
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r" ?-(?: -)+ ?", " — "),
        (r" ?- ?", "-"),
        (r"\bi\b", "I"),
    )
]
# The "don" of "don't" is nobody.
_WORD = re.compile(r"\b\w++(?!'t\b)")
_OPENING = re.compile(r"(?:^|[.!?] )\W{0,3}\w")

_BEFORE_NOUNS = {"a", "an", "the", "my", "his", "their", "our", "your", "some", "in"}
_AFTER_NAMES = {"was", "is", "had", "has", "and", "'", "’", "went", "got", "said", "did"}
_NO_NAMES = ENGLISH | {"people", "things", "nobody", "none", "male", "female", "neutral"}


def canonical_story(text: str, names: Collection[str]) -> str:
    """Ordinary spacing, capitals only where a sentence starts, and no quotation marks.

    Placeholders and the lower-case ``names`` all become one name.
    """
    text = text.translate(_SIGNS).upper().casefold()
    text = _ESCAPE.sub(lambda found: _ESCAPES[found[0]], text)
    text = canonical(_SINGLE_QUOTE.sub(" ", _PLACEHOLDER.sub(STAND_IN, text)))
    text = _WORD.sub(
        lambda word: STAND_IN if word[0] in names or word[0] == _LOWER else word[0], text
    )
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    return _OPENING.sub(lambda found: found[0].upper(), text.strip())


def find_names(stories: Iterable[Iterable[str]]) -> list[str]:
    """The words that act as people's names in stories of any case, given as sentences.

    A name often opens a sentence or stands before a verb, hardly ever follows an article, and
    is hardly ever in lower case in a story that has capitals.
    """
    seen, opening, acting, as_noun, in_cased, lower = (Counter[str]() for _ in range(6))
    for story in stories:
        for sentence in story:
            words = re.findall(r"[^\W\d_]+|['’,]", sentence)
            cased = bool(words) and words[0].istitle()
            folded = ["", *map(str.casefold, words), ""]
            for before, word, after, written in zip(folded, folded[1:], folded[2:], words):  # noqa: B905
                seen[word] += 1
                opening[word] += not before
                acting[word] += after in _AFTER_NAMES or after.endswith("ed")
                as_noun[word] += before in _BEFORE_NOUNS
                in_cased[word] += cased
                lower[word] += cased and written.islower()
    return sorted(
        word
        for word, count in seen.items()
        if count > 1 and len(word) > 1 and word not in _NO_NAMES
        if not word.endswith(("thing", "body", "yone", "eone"))
        if min(opening[word], acting[word]) >= 0.2 * count
        if as_noun[word] <= 0.05 * count and lower[word] <= 0.2 * in_cased[word]
    )
