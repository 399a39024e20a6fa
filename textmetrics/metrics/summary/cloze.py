"""APES and SummaQA: blank the entities of one text, and let a reader fill them from the summary."""

from __future__ import annotations

import math
import re
import string
from abc import abstractmethod
from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from textmetrics.contract.listing import Listing
from textmetrics.contract.metric import Metric
from textmetrics.contract.rows import Rows
from textmetrics.contract.scores import Measured
from textmetrics.core.arrays import Doubles, Mask
from textmetrics.core.errors import RowError, warn
from textmetrics.core.options import Options
from textmetrics.core.ragged import runs_within
from textmetrics.embedders.token_classifiers import AnswerReader, EntityFinder
from textmetrics.encoders import pinned
from textmetrics.text.segments import has_words, split_sentences

LONGEST_TEXT = 100_000  # characters of one text that questions are made from
_REACH = 400  # characters that a question keeps on each side of its blank
_CHARACTERS_AT_ONCE = 1 << 20
_ARTICLE = re.compile(r"\b(a|an|the)\b")
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)

Asked = dict[str, Any]


class Cloze(NamedTuple):
    text: str
    entity: str


def normalised(answer: str) -> list[str]:
    """SQuAD's words of an answer: in lower case, without punctuation and articles."""
    return _ARTICLE.sub(" ", answer.lower().translate(_NO_PUNCTUATION)).split()


def word_f1(found: list[str], expected: list[str]) -> float:
    return 2 * (Counter(found) & Counter(expected)).total() / (len(found) + len(expected))


def blanked(sentence: str, blank: str, start: int, stop: int) -> Cloze:
    mention = sentence[start:stop]
    # Some tokenizers count the space before a word as a part of it.
    start += len(mention) - len(mention.lstrip())
    text = sentence[max(0, start - _REACH) : start] + blank + sentence[stop : stop + _REACH]
    return Cloze(text.strip(), mention.strip())


class ClozeMetric(Metric):
    """``details`` lists each row's questions, with the entity, the answer and their scores."""

    range = (0.0, 1.0)
    _blank = "MASKED"

    def configure(self, options: Options) -> None:
        for option, pin in (("entities", pinned.ENTITIES), ("reader", pinned.SQUAD_READER)):
            options.defaults.update({option: pin["encoder"], f"{option}_revision": pin["revision"]})
        self._blank = options.sign("blank", options.text("blank", self._blank))
        self._finder, self._reader = EntityFinder(options), AnswerReader(options)

    @abstractmethod
    def _reduce(self, details: list[list[Asked]], flags: dict[str, Mask]) -> Measured:
        """From the answers to the scores."""

    def _questions(self, texts: list[str]) -> dict[str, list[Cloze]]:
        """One for each mention, from its sentence."""
        questions = {}
        for run in runs_within(list(map(len, texts)), _CHARACTERS_AT_ONCE):
            split = [[*filter(has_words, split_sentences(t[:LONGEST_TEXT]))] for t in texts[run]]
            distinct = list(dict.fromkeys(sentence for own in split for sentence in own))
            mentions = dict(zip(distinct, self._finder.find(distinct), strict=True))
            for text, sentences in zip(texts[run], split, strict=True):
                made = (blanked(s, self._blank, *span) for s in sentences for span in mentions[s])
                questions[text] = [question for question in made if normalised(question.entity)]
        return questions

    def measure(self, rows: Rows) -> Measured:
        others = rows.fields[self.needs[0]]
        cut = np.array([max(map(len, texts)) > LONGEST_TEXT for texts in others], bool)
        if cut.any() and self.signed["overflow"] != "truncate":
            raise RowError(
                int(cut.argmax()),
                f"a text has more than {LONGEST_TEXT:,} characters; shorten it, or give "
                "overflow=truncate",
            )
        by_text = self._questions(list(dict.fromkeys(text for texts in others for text in texts)))
        questions = [[each for text in texts for each in by_text[text]] for texts in others]
        worded = np.fromiter(map(has_words, rows.candidates), bool, len(rows))
        first_row: dict[tuple[str, str], int] = {}
        for row in np.flatnonzero(worded).tolist():
            for question in questions[row]:
                first_row.setdefault((question.text, rows.candidates[row]), row)
        asked, passages = ([pair[side] for pair in first_row] for side in (0, 1))
        found = self._reader.answer(asked, passages, list(first_row.values()))
        answers = dict(zip(first_row, found, strict=True))

        details: list[list[Asked]] = [[] for _ in questions]
        for row, candidate in enumerate(rows.candidates):
            for text, entity in questions[row]:
                answer, confidence, truncated = answers.get((text, candidate), ("", 0.0, False))
                cut[row] |= truncated
                words = normalised(answer), normalised(entity)
                texts = {"question": text, "entity": entity, "answer": answer}
                marks = {"correct": words[0] == words[1], "f1": word_f1(*words)}
                details[row].append(texts | marks | {"confidence": confidence})
        empty = ~worded | np.array([not any(map(has_words, texts)) for texts in others], bool)
        unasked = np.array([not own for own in questions], bool)
        return self._reduce(details, {"empty": empty, "truncated": cut, "no_questions": unasked})

    def warn_of(self, flags: Mapping[str, Mask]) -> None:
        super().warn_of(flags)
        if count := np.count_nonzero(flags["no_questions"] & ~flags["empty"]):
            warn(
                f"{self.name}: {count} of {len(flags['empty'])} rows have no named entity in their "
                f"{self.needs[0]} to ask about; is the text in lower case? (flag 'no_questions')"
            )

    def explain_row(self, row: Rows) -> Listing:
        measured = self.measure(row)
        self.warn_of(measured.flags)
        assert measured.values is not None and measured.details is not None
        entries = measured.details[0]
        caption = (
            f"Each question blanks an entity of the {self.needs[0][:-1]}, and is answered from the "
            f"candidate; {sum(each['correct'] for each in entries)} of {len(entries)} exactly."
        )
        return Listing(float(measured.values[0]), self.signature, caption, entries, "entity", "f1")


def _sums(details: list[list[Asked]], key: str) -> Doubles:
    return np.array([sum(each[key] for each in own) for own in details], np.float64)


class Apes(ClozeMetric):
    """The share of the references' entities that a reader recovers from the candidate."""

    kind = "apes"
    parts = ("correct", "questions")
    # A reader trained on SQuAD finds twice as many entities when the blank is a question word.
    _blank = "what"

    def _reduce(self, details: list[list[Asked]], flags: dict[str, Mask]) -> Measured:
        correct, count = _sums(details, "correct"), np.array(list(map(len, details)), np.float64)
        values = np.divide(correct, count, np.full(len(count), math.nan), where=count > 0)
        values[flags["empty"]] = self.worst
        parts = {"correct": correct, "questions": count}
        return Measured(values, parts, flags, details, row_totals=np.column_stack([correct, count]))

    def corpus_from(self, totals: Doubles) -> float:
        """Pooled over questions. Defined here, so that it is not taken for the mean of the rows."""
        return super().corpus_from(totals)


class SummaQa(ClozeMetric):
    """How well a reader recovers the sources' entities from the candidate; no reference."""

    kind = "summaqa"
    needs = ("sources",)
    parts = ("fscore", "confidence", "questions")

    def _reduce(self, details: list[list[Asked]], flags: dict[str, Mask]) -> Measured:
        count = np.array(list(map(len, details)), np.float64)
        fscore, confidence = (_sums(details, key) / count.clip(1) for key in ("f1", "confidence"))
        parts = {"fscore": fscore, "confidence": confidence, "questions": count}
        values = np.where(flags["no_questions"] & ~flags["empty"], math.nan, fscore)
        return Measured(values, parts, flags, details)
