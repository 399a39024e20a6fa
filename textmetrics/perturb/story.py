"""A story as sentences, and the habits of spacing and case that an edit has to keep."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from textmetrics.core.caching import cached_property
from textmetrics.text.segments import has_words, sentence_ends
from textmetrics.text.stop_words import ENGLISH

PLACEHOLDER = r"\[ ?(?i:male|female|neutral) ?\]"
_ENDING = r"(?i:s|m|d|re|ve|ll|t)\b"
# A clitic stays with its word, also where a tokeniser has set it apart: "did n't", "Tom 's".
WORD = re.compile(
    rf"(?:{PLACEHOLDER}|[^\W_]+(?:(?:[-'’]|(?<=\d)[.,:](?=\d))[^\W_]+)*)"
    rf"(?: (?i:n['’]t)\b| ?['’] ?{_ENDING})?"
)
_CLOSED = re.compile(r"[.!?…。！？।][\s\"'”’)\]*」』]*$")
_LOOSE_CLOSERS = re.compile(r"(?:[ ]+(?:''|[”’)\]]|[.!?]+|[\"'](?=\s*$))(?=\s|$))*")
_SPACED_MARK = re.compile(r" (?:[.,!?;]|'s|n't)(?!\S)")
_TIGHT_MARK = re.compile(r"[^\s.][.,!?;](?![^\s\"”])")
_COMMON_ENDINGS = ("fully", "ately", "ually", "ckily", "denly", "nally", "terday")


class Style(NamedTuple):
    case: str  # "lower", "upper" or "mixed"
    tokenised: bool

    @classmethod
    def of(cls, text: str) -> Style:
        bare = re.sub(PLACEHOLDER, "x", text)
        letters = re.sub(PLACEHOLDER, "", text)
        case = "upper" if letters.isupper() else "lower" if letters.islower() else "mixed"
        return cls(case, len(_SPACED_MARK.findall(bare)) > len(_TIGHT_MARK.findall(bare)))

    def adopt(self, sentence: str, origin: Style) -> str:
        """A sentence of another story, as this one would have written it."""
        if self.tokenised and not origin.tokenised:
            sentence = re.sub(r"(?i)(?<=\w)(n['’]t|['’](?:s|m|d|re|ve|ll))\b", r" \1", sentence)
            sentence = re.sub(r"(?<=\S)([.,!?;:]+)(?=[\s\"”)]|$)", r" \1", sentence)
            sentence = " ".join(re.sub(r'["“”()$%]', r" \g<0> ", sentence).split())
        elif origin.tokenised and not self.tokenised:
            sentence = re.sub(r'" (.*?) "', r'"\1"', sentence)
            sentence = sentence.replace("`` ", '"').replace(" ''", '"')
            sentence = re.sub(rf" ?(['’]) ?(?={_ENDING})", r"\1", sentence)
            sentence = re.sub(r"(?i) (?=n['’]t\b|[.,!?;:%)”])|(?<=[($“]) ", "", sentence)
        if self.case == origin.case:
            return sentence
        sentence = sentence.upper() if self.case == "upper" else sentence.lower()
        sentence = re.sub(PLACEHOLDER, lambda found: found[0].upper(), sentence)
        return capitalise(re.sub(r"\bi\b", "I", sentence)) if self.case == "mixed" else sentence


def capitalise(text: str) -> str:
    return re.sub(r"[^\W_]", lambda letter: letter[0].upper(), text, count=1)


def cased_like(new: str, old: str) -> str:
    if len(old) > 1 and old.isupper():
        return new.upper()
    return capitalise(new) if old[0].isupper() else new


def ends_of(text: str, after: int = 0) -> list[int]:
    """Where each sentence stops. The first takes in at least ``after`` characters."""
    ends, start = [], 0
    for end in [after, *(end for end in sentence_ends(text) if end > after), len(text)]:
        if end > start and has_words(text[start:end]):
            start = _LOOSE_CLOSERS.match(text, end).end()  # type: ignore[union-attr]
            ends.append(start)
    return [*ends[:-1], len(text)]


def joined(sentences: Sequence[str]) -> tuple[str, tuple[int, ...]]:
    """One text and where its sentences stop. A lone string is cut by rule."""
    if len(sentences) == 1:
        return sentences[0], ()
    text, ends = "", list[int]()
    for sentence in filter(None, map(str.strip, sentences)):
        text += " " * bool(text) + sentence
        if ends and not has_words(sentence):
            ends.pop()
        ends.append(len(text))
    return text, tuple(ends)


@dataclass(frozen=True)
class Story:
    """``gaps[i]`` is the white space before sentence i. It stays in place when sentences move."""

    sentences: tuple[str, ...]
    gaps: tuple[str, ...]
    style: Style

    @classmethod
    def of(cls, text: str, ends: Sequence[int] = ()) -> Story:
        sentences, gaps, left = [], [], ""
        for start, stop in pairwise([0, *(ends or ends_of(text))]):
            part = text[start:stop]
            sentences.append(part.strip())
            gaps.append(left + part[: len(part) - len(part.lstrip())])
            left = part.lstrip()[len(sentences[-1]) :]
        return cls(tuple(sentences), (*gaps, left), Style.of(text))

    def __len__(self) -> int:
        return len(self.sentences)

    @cached_property
    def text(self) -> str:
        return "".join(map("".join, zip(self.gaps, (*self.sentences, ""), strict=True)))

    def closed(self, sentence: str) -> str:
        """With a full stop if it has no closing mark, so that it cannot run into the next."""
        return sentence if _CLOSED.search(sentence) else sentence + " " * self.style.tokenised + "."

    def edited(self, changes: dict[int, str]) -> Story | None:
        """None if that changes nothing."""
        sentences = tuple(changes.get(at, old) for at, old in enumerate(self.sentences))
        return None if sentences == self.sentences else Story(sentences, self.gaps, self.style)

    def inside(self, first: str) -> str | None:
        """A sentence's first word as it is written further in, or None if it may be a name."""
        stem = re.split("['’ ]", first)[0]
        if self.style.case != "mixed" or not first[0].isupper() or stem == "I":
            return first
        lower = stem.lower()
        if lower in ENGLISH or lower.endswith(_COMMON_ENDINGS) or lower in self._inner_words:
            return first[0].lower() + first[1:]
        return first if stem in self._inner_words else None

    @cached_property
    def _inner_words(self) -> set[str]:
        return {word for sentence in self.sentences for word in re.findall(r"\w+", sentence)[1:]}
