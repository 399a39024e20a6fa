"""Signs of reasoning that was cut off, for the calls that do not show that a block was open."""

from __future__ import annotations

import re

from textmetrics.text.segments import UNSPACED

# How each phrase starts, which is far quicker to look for, and how it goes on.
_PHRASES = {
    "hmm": r"m*+\b",
    "wait,": "",
    "let's see": r"\b",
    "okay, ": r"(?:so|let|i|the)\b",
    "alright, ": r"(?:so|let|i|the)\b",
    "let me ": r"(?:think|see|check|recall|remember|verify|confirm|reconsider|double|make sure)",
    "the user ": r"(?:is ask|ask|want)",
    "i need to ": r"(?:figure|recall|check|think|double)",
    "lass mich ": r"(?:überlegen|nachdenken)",
    "déjame pensar": "",
    "voyons,": "",
    "хм": r"м*+\b",
    "подожди,": "",
    "дай подумать": "",
    "嗯": "[，,。]",
    "让我": "(?:想想|想一想|再想|回忆)",
    "用户": "(?:问|想知道)",
}
_ALOUD = {
    start: re.compile(("" if UNSPACED.match(start) else r"(?<!\w)") + start + rest)
    for start, rest in _PHRASES.items()
}
# After four letters, so that a title, an initial or an ordinal number ends no sentence.
_SENTENCE_END = re.compile(r"(?<=[^\W\d_]{4})[.?!][ \xa0]|[。？！]")
_NO_PROSE = re.compile(r"^[\s\d*•#|-]|[:：=(){}<>|`\n]")
_LOOKED_AT, _SHORTEST_TAIL = 2000, 12


def thinks_aloud(text: str) -> bool:
    text = text[:_LOOKED_AT].lower()
    return any(_ALOUD[start].search(text) for start in _ALOUD if start in text)


def is_unended(text: str) -> bool:
    return text[-1:].isalnum() or text.endswith((",", "，", "、", ";"))


def trails_off(text: str) -> bool:
    """Whether whole sentences of prose are followed by the start of another."""
    if not is_unended(text):
        return False
    *before, tail = _SENTENCE_END.split(text[-_LOOKED_AT:].replace(".\n\n", ". "))
    return bool(before) and len(tail.encode()) >= _SHORTEST_TAIL and not _NO_PROSE.search(tail)
