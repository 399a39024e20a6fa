"""From an answer to its statements, each worded so that it can be checked alone."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from textmetrics.core.arrays import Span
from textmetrics.core.caching import cached_property
from textmetrics.text.claims import talk
from textmetrics.text.claims.markdown import Line, read_markdown
from textmetrics.text.claims.placed import Placed
from textmetrics.text.evidence import summary_sentences
from textmetrics.text.segments import WORD, has_words
from textmetrics.text.stop_words import ENGLISH

Kind = Literal["claim", "denial", "aside", "abstention"]
_SHORT = 6  # words
_HEADING = -1  # as a depth, so that a heading outlasts the paragraphs below it
_PRONOUN = re.compile(r"(?i)(?:it|its|they|their|he|his|she|her)\b")
_YES_OR_NO = re.compile(r"(?i)(?:yes|(no))(?:,? (?:it|they|he|she) \w+(?: not|['’]t)?)?[.!]?")
_POLAR = re.compile(r"(?i)(?:do|does|did|(is|are|was|were|can|will|has|have)) (.+) (\S+)\?")
_FIELD = re.compile(r"((?:\w+ ){0,2}\w+): ((?:[$£€]?\d)\S*(?: \S+){0,4})")
_NUMBERING = re.compile(r"^\d{1,2}[.)] ")
_BIBLIOGRAPHY = re.compile(r"(?i)sources?|references?|citations?")
_MARKS = "*_`"
_VACUOUS = ENGLISH - {"no", "not", "all", "both"}


class Statement(NamedTuple):
    """``wording`` is what the classifier reads, and ``span`` the statement's place in the answer.

    A ``claim`` has to follow from the sources, and a ``denial`` to be contradicted by them. An
    ``aside``, such as a heading, must only not be contradicted; so too the topic of an
    ``abstention``, which may be empty.
    """

    wording: Placed
    span: Span
    kind: Kind = "claim"

    @property
    def asserts(self) -> bool:
        return self.kind in ("claim", "denial")


@dataclass
class _Lead:
    """A heading or a lead-in. Unless a claim carries its words, it is checked ``alone``."""

    wording: Placed
    depth: int
    alone: Statement | None = None
    repeats_question: bool = False


def _closed(wording: Placed) -> Placed:
    """The classifier doubts whatever does not end like a sentence."""
    wording = wording.strip(" :;,")
    return Placed.join(wording, "." * (wording.text[-1:].isalnum() or wording.text[-1:] in "%)"))


def _row(cells: Sequence[tuple[Placed, Placed]]) -> Placed:
    (kind, name), *others = cells
    if not others:
        return Placed.join(kind, ": " * bool(kind), name)
    parts: list[Placed | str] = ["For ", "the " * bool(kind), kind, " " * bool(kind), name, ", "]
    for header, cell in others:
        parts += ["the ", header, " is ", cell, " and "] if header else [cell, " and "]
    return Placed.join(*parts[:-1])


def _question(contexts: Sequence[str]) -> str:
    """The last question of the last turn, or else that turn if it is one sentence."""
    turn = contexts[-1] if contexts else ""
    sentences = [turn[start:stop] for start, stop in summary_sentences(turn, "sentences")]
    asked = [each for each in sentences if each[-1] in "?？"] or sentences * (len(sentences) == 1)
    return asked[-1].rstrip(".?？") + "?" if asked and len(asked[-1]) <= talk.LONGEST else ""


class _Finder:
    def __init__(self, text: str, question: str, sources: Sequence[str]) -> None:
        self._text, self._question, self._sources = text, question, sources
        self._leads: list[_Lead] = []
        self._before: Placed | None = None
        self.found: list[Statement] = []

    @cached_property
    def _known(self) -> set[str]:
        return talk.stems(" ".join([self._question, *self._sources]))

    def _statement(self, wording: Placed, own: Placed, kind: Kind = "claim") -> Statement:
        start, stop = own.span() or (0, len(self._text))
        while start and self._text[start - 1] in _MARKS:
            start -= 1
        while stop < len(self._text) and self._text[stop] in _MARKS:
            stop += 1
        return Statement(_closed(wording) if kind == "claim" else wording, (start, stop), kind)

    def leave(self, depth: int) -> None:
        """End the leads of that depth or more."""
        while self._leads and self._leads[-1].depth >= depth:
            if alone := self._leads.pop().alone:
                self.found.append(alone)

    def _in_setting(self, own: Placed, depth: int) -> Placed:
        refers, is_short = _PRONOUN.match(own.text), len(own.text.split()) <= _SHORT
        if refers and self._before:
            return Placed.join(self._before, " ", own)
        lead = self._leads[-1] if self._leads else None
        is_fragment = is_short and (depth or own.text[-1] != ".")
        if (
            lead
            and lead.wording
            and (refers or is_fragment or (depth and not lead.repeats_question))
        ):
            lead.alone = None
            if talk.stems(lead.wording.text) <= talk.stems(own.text):
                return own
            if (field := _FIELD.fullmatch(own.text)) and len(lead.wording.text.split()) <= 3:
                key, value = (own[slice(*field.span(group))] for group in (1, 2))
                return _row([(own[:0], lead.wording), (key, value)])
            return Placed.join(lead.wording, ": ", own)
        answers = is_short and (depth or not self._before) and talk.is_phrase(own, self._question)
        if self._question and (refers or answers):
            return Placed.join(self._question, " ", own)
        return own

    def _claim(self, wording: Placed, own: Placed, depth: int) -> None:
        self.found.append(claim := self._statement(self._in_setting(wording, depth), own))
        # A run of pronouns goes back to the sentence that named their subject.
        if not (self._before and _PRONOUN.match(wording.text)):
            self._before = claim.wording if len(claim.wording) <= talk.LONGEST else None

    def _lead(self, own: Placed, depth: int) -> None:
        self.leave(depth)
        own = own.strip(" :")
        offer = talk.offered(own)
        wording = own if offer is None else talk.topic(offer)
        if not talk.topic(wording):  # "Features:" under "Pro plan" is still about that plan
            if _BIBLIOGRAPHY.fullmatch(own.text):
                self._leads.append(_Lead(own, depth))
            return
        repeats = talk.stems(wording.text) <= talk.stems(self._question)
        states = talk.smuggles(offer, self._known) if offer else talk.states(own, self._known)
        alone = self._statement(wording, own, "claim" if states and not repeats else "aside")
        if depth != _HEADING and (self._leads or _PRONOUN.match(own.text)):
            wording = self._in_setting(wording, depth + 1)
        if len(wording) > talk.LONGEST:  # too long to repeat in every item
            alone, wording = self._statement(wording, own), wording[:0]
        self._leads.append(_Lead(wording, depth, alone, repeats))
        self._before = None

    def _is_talk(self, own: Placed) -> bool:
        """Whether a sentence makes no claim. Its topic is then noted, to be checked too."""
        kind: Kind = "aside"
        if (about := talk.unanswered(own)) is not None:
            kind = "abstention"
        elif (about := talk.offered(own)) is None:
            is_cited = self._leads and _BIBLIOGRAPHY.fullmatch(self._leads[-1].wording.text)
            if not (talk.is_question(own) or is_cited):
                return False
            about = own
            if is_cited and talk.states(talk.topic(own), self._known):
                return False
        if talk.smuggles(about, self._known):
            return False
        if (about := talk.topic(about)) or kind == "abstention":
            self.found.append(self._statement(about, own, kind))
        return True

    def _sentence(self, own: Placed, depth: int) -> None:
        parts = own.split(talk.TURN) if len(own) <= talk.LONGEST else [own]
        if len(parts) > 1 and any(talk.unanswered(part) is not None for part in parts):
            for part in parts:
                if has_words(part.text):
                    self._sentence(part, depth)
        elif (reply := _YES_OR_NO.fullmatch(own.text)) and (
            asked := _POLAR.fullmatch(self._question)
        ):
            wording = Placed.join(" ".join(filter(None, asked.group(2, 1, 3))), ".")
            self.found.append(self._statement(wording, own, "denial" if reply[1] else "claim"))
        elif not self._is_talk(own):
            words = WORD.findall(own.text.lower())
            # "It is." says nothing that could be wrong, so it must not earn anything.
            if depth or not words or not _VACUOUS.issuperset(words):
                self._claim(own, own, depth)

    def read(self, line: Line, following: Line | None) -> None:
        self.leave(line.depth or 1)
        if line.depth and self._leads:
            self._before = None  # an item's pronoun points to its lead-in
        if line.role == "row":
            self._claim(_row(line.cells).without(talk.CITATION), line.body, line.depth)
            return
        body = line.body.without(talk.CITATION)
        body = body.without(_NUMBERING) if line.role == "heading" else body
        spans = summary_sentences(body.text, "sentences")
        for start, stop in spans:
            own = body[start:stop].without(talk.OPENER).strip()
            if not has_words(own.text):
                continue
            opens_list = following and following.depth > line.depth and own.text[-1] not in ".!"
            leads = line.role == "heading" or own.text[-1] == ":" or opens_list
            if leads and following and stop == spans[-1][1] and talk.unanswered(own) is None:
                self._lead(own, _HEADING if line.role == "heading" else line.depth)
                continue
            self._sentence(own, line.depth)
            if not line.depth and own.text[-1] == ".":
                self.leave(0)


def find_statements(
    text: str, contexts: Sequence[str] = (), sources: Sequence[str] = ()
) -> list[Statement]:
    """In the order of ``text``. The ``sources`` only tell which words are new."""
    finder = _Finder(text, _question(contexts), sources)
    lines = [line for line in read_markdown(text) if has_words(line.body.text)]
    for line, following in zip(lines, [*lines[1:], None], strict=False):
        finder.read(line, following)
    finder.leave(_HEADING)
    return sorted(finder.found, key=lambda statement: statement.span)
