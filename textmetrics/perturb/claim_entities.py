"""The names, numbers and dates of a text: from spaCy, or by rule."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from textmetrics.text.stop_words import ENGLISH

_NAMES = ("PERSON", "ORG", "NORP", "FAC", "GPE", "LOC", "PRODUCT", "WORK_OF_ART", "EVENT")
_GROUPS = (
    dict.fromkeys(_NAMES, "entity")
    | dict.fromkeys(("PERCENT", "MONEY", "QUANTITY", "CARDINAL"), "number")
    | dict.fromkeys(("DATE", "TIME"), "date")
)
# spaCy needs about a gigabyte for this much, so the rest of a longer text lends no mentions.
_MOST_CHARACTERS = 100_000

_COUNT = (
    r"(?:\d+(?:[.,]\d+)*|(?i:two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|fifteen"
    r"|twenty|thirty|forty|fifty|dozens|hundreds|thousands|millions))"
)
_MONTH = (
    "(?:May|March|(?i:january|february|april|june|july|august|september|october|november|december))"
)
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_UNIT = "(?:minute|hour|day|week|month|year|decade)"
_DATE = (
    rf"(?:{_DAY} )?{_MONTH}(?: {_DAY}\b)?(?:,? \d{{4}})?"
    r"|(?i:(?:mon|tues|wednes|thurs|fri|satur|sun|yester|to)day|tomorrow|tonight)"
    rf"|(?i:last|next|this) {_UNIT}|{_COUNT} {_UNIT}s?(?: ago)?"
    r"|\d\d?(?::\d\d)? ?[ap](?:m|\.m\.)|\d\d?:\d\d|(?:1[5-9]|20)\d\ds?"
)
_NUMBER = rf"[$£€]?{_COUNT}(?:bn|m| (?:hundred|thousand|million|billion))?(?: ?%| per ?cent)?"
_BY_RULE = re.compile(rf"(?<![\w$£€-])(?:(?P<date>{_DATE})|(?P<number>{_NUMBER}))(?![\w-])")
_WORD = re.compile(r"[^\W\d_]+(?:-[^\W\d_]+|['’][A-Z]\w+)*")
_OPENS = re.compile(r"(?:^|[.!?:\n\"“])\W*$")
_TITLES = {"mr", "mrs", "ms", "dr"}


class Mention(NamedTuple):
    """``group`` is ``entity``, ``number`` or ``date``."""

    start: int
    stop: int
    group: str


def _opens_sentence(word: re.Match[str]) -> bool:
    before = word.string[max(0, word.start() - 8) : word.start()]
    return bool(_OPENS.search(before))


def _capitalised_runs(text: str, taken: set[int]) -> Iterator[list[re.Match[str]]]:
    run: list[re.Match[str]] = []
    for word in _WORD.finditer(text):
        lower = word[0].lower()
        common = lower in _TITLES or (lower in ENGLISH and word[0] != "US")
        if not word[0][0].isupper() or common or word.start() in taken:
            continue
        if run and text[run[-1].end() : word.start()] != " ":
            yield run
            run = []
        run.append(word)
    if run:
        yield run


def _by_rule(text: str, context: str) -> tuple[Mention, ...]:
    found = [Mention(*match.span(), str(match.lastgroup)) for match in _BY_RULE.finditer(text)]
    taken = {at for start, stop, _ in found for at in range(start, stop)}
    # Any word has a capital where a sentence opens, so there a lone one needs other evidence.
    inside = {w[0] for t in (text, context) for w in _WORD.finditer(t) if not _opens_sentence(w)}
    for run in _capitalised_runs(text, taken):
        if len(run) > 1 or run[0][0] in inside:
            found.append(Mention(run[0].start(), run[-1].end(), "entity"))
    return tuple(sorted(found))


@functools.lru_cache(maxsize=32)
def _by_tagger(text: str, tagger: Any) -> tuple[Mention, ...]:
    unused = {"tagger", "parser", "attribute_ruler", "lemmatizer"}
    if not getattr(dict(tagger.pipeline).get("tok2vec"), "listener_map", {}).get("ner"):
        unused.add("tok2vec")
    entities = tagger(text, disable=unused).ents
    return tuple(
        Mention(entity.start_char, entity.end_char, _GROUPS[entity.label_])
        for entity in entities
        if entity.label_ in _GROUPS
    )


def mentions(text: str, tagger: Any | None, context: str = "") -> tuple[Mention, ...]:
    """Without a ``tagger``, names are runs of capitalised words, and ``context`` shows more."""
    text = text[:_MOST_CHARACTERS]
    return _by_tagger(text, tagger) if tagger else _by_rule(text, context[:_MOST_CHARACTERS])
