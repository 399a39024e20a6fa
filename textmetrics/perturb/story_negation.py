"""Turning a sentence into its opposite, by UNION's rules."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

from textmetrics.perturb.story import WORD, Story, capitalise, cased_like
from textmetrics.perturb.word_tags import Tagged

NEGATIONS = frozenset(
    {"no", "not", "none", "never", "nobody", "nothing", "nowhere", "neither"}
    | {"hardly", "scarcely", "barely", "seldom", "cannot"}
)
_BEFORE_NT = {"can": "ca", "will": "wo"} | {
    verb: verb
    for verb in ("is", "are", "was", "were", "do", "does", "did", "could", "should", "would")
}
_AUXILIARIES = {*_BEFORE_NT, "am", "be", "been", "may", "might", "shall"}
_WITHOUT_NT = {"ca": "can", "wo": "will", "sha": "shall"}
_NT = re.compile(r"(?i)(?!ai ?n)(\w+?) ?n ?['’] ?t")
_SHORT_AUXILIARY = re.compile(
    r"(?i).+['’] ?(?:m|re|ll|d|ve)|(?:he|she|it|that|there) ?['’] ?s",
)
_DO = {"VB": "do", "VBP": "do", "VBZ": "does", "VBD": "did"}
_SUBJECTS = {"i", "you", "he", "she", "it", "we", "they"}

Words = Sequence[re.Match[str]]


def _replaced(word: re.Match[str], new: str) -> str:
    return word.string[: word.start()] + cased_like(new, word[0]) + word.string[word.end() :]


def _deleted(words: Words, at: int) -> str:
    word, sentence = words[at], words[at].string
    before, after = sentence[: word.start()], sentence[word.end() :]
    if at and sentence[words[at - 1].end() : word.start()].isspace():
        return before.rstrip() + after
    if at + 1 == len(words):
        return sentence[: words[at - 1].end()] + after
    rest = sentence[words[at + 1].start() :]
    return before + (capitalise(rest) if word[0][0].isupper() else rest)


def _affirmed(words: Words) -> str | None:
    for at, word in enumerate(words):
        lower = word[0].lower()
        if lower == "cannot":
            return _replaced(word, "can")
        if short := _NT.fullmatch(lower):
            return _replaced(word, _WITHOUT_NT.get(short[1], short[1]))
        if lower in NEGATIONS and len(words) > 1:
            return _deleted(words, at)
    return None


def _negative(verb: str, story: Story, contract: bool) -> str:
    gap = " " * story.style.tokenised
    if contract and verb in _BEFORE_NT:
        curly = story.text.count("’") > story.text.count("'")
        return f"{_BEFORE_NT[verb]}{gap}n{'’' if curly else chr(39)}t"
    return f"can{gap}not" if verb == "can" else f"{verb} not"


def _is_auxiliary(words: Words, at: int) -> bool:
    word = words[at][0]
    if word in ("Will", "May"):
        return at + 1 < len(words) and words[at + 1][0].lower() in _SUBJECTS
    return word.lower() in _AUXILIARIES


def negate(
    sentence: str, story: Story, contract: bool, tag: Callable[[Words], list[Tagged]]
) -> str:
    """Apply the first rule that fits, at its leftmost match. ``contract`` prefers n't to not."""
    words = list(WORD.finditer(sentence))
    if (affirmed := _affirmed(words)) is not None:
        return affirmed
    for at, word in enumerate(words):
        if _is_auxiliary(words, at):
            return _replaced(word, _negative(word[0].lower(), story, contract))
        if _SHORT_AUXILIARY.fullmatch(word[0]):
            negation = " NOT" if word[0].isupper() else " not"
            return sentence[: word.end()] + negation + sentence[word.end() :]
    for word, (kind, lemma) in zip(words, tag(words), strict=True):
        if kind in _DO and word[0].isalpha():
            return _replaced(word, f"{_negative(_DO[kind], story, contract)} {lemma}")
        if kind in ("VBG", "VBN") and word[0].isalpha():
            return _replaced(word, f"not {word[0].lower()}")
    return sentence
