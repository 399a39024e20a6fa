"""Public models that label each token: one finds named entities, and one answers questions."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import attrgetter, itemgetter
from typing import ClassVar, NamedTuple

import numpy as np

from textmetrics._native import encoder as native
from textmetrics.core.arrays import Doubles, Floats, Span
from textmetrics.core.errors import InputError
from textmetrics.core.options import Options
from textmetrics.core.ragged import Ragged, runs_within
from textmetrics.embedders.pair_reader import PairReader
from textmetrics.embedders.public_classifier import labels_of, with_own_tokenizer
from textmetrics.encoders.encoder import Encoder
from textmetrics.encoders.heads import read_head
from textmetrics.encoders.shared_pass import split_windows

_TOKENS_AT_ONCE = 8192
_PAIRS_AT_ONCE = 256


class TokenClassifier(PairReader):
    """An encoder under one linear layer. The BERT family runs on the packed encoder."""

    _head_name: ClassVar[str]
    _auto_class: ClassVar[str]

    def _load(self, dtype: str, device: str) -> Encoder:
        task = self._auto_class.removeprefix("AutoModel")
        fits = all(task in name for name in self.model.config.get("architectures") or ())
        head = read_head(self.model, self._head_name, self._auto_class) if fits else None
        if head is None:
            raise InputError(
                f"{self._option}={self.model.name} has no trained linear head for this task; "
                f"give a model that was saved from {self._auto_class}"
            )
        self._head = native.Linear(*head, False)
        return super()._load(dtype, device)

    def logits(self, ids: Ragged) -> Iterator[Floats]:
        """[tokens, labels] for each item."""
        for run in runs_within(ids.lengths, _TOKENS_AT_ONCE):
            some = ids.take(np.arange(run.start, run.stop))
            yield from Ragged(self._head.apply(self.states(some), 1), some.offsets)


def join_tags(tags: Sequence[str]) -> Iterator[Span]:
    """The [first, last] words of each entity, from tags in the IO, BIO, BIOES or BILOU scheme."""
    first, open_kind = 0, None
    for word, tag in enumerate([*tags, "O"]):
        place, kind = (tag[0], tag[2:]) if tag[1:2] in ("-", "_") else ("I", tag)
        if open_kind is not None and (kind != open_kind or place in "BSU"):
            yield first, word - 1
            open_kind = None
        if tag != "O" and open_kind is None:
            first, open_kind = word, kind
        if open_kind is not None and place in "ELSU":
            yield first, word
            open_kind = None


class EntityFinder(TokenClassifier):
    """Reads ``entities``. A word has the tag of its first piece."""

    _option, _head_name, _auto_class = "entities", "classifier", "AutoModelForTokenClassification"

    def _read_limits(self, options: Options, usual: int) -> None:
        """A long sentence is read in windows, so the options of length are the reader's alone."""
        self.max_tokens, self._labels = min(usual, 512), labels_of(self.model)
        if "O" not in self._labels:
            wanted = "a model whose labels are O and entity tags such as B-PER"
            raise options.refuse(self._option, self.model.name, wanted)

    def find(self, sentences: Sequence[str]) -> list[list[Span]]:
        """The [start, stop) characters of the mentions in each sentence."""
        tokenizer = self.model.tokenizer
        before, after = len(tokenizer.prefix), len(tokenizer.suffix)
        ids = tokenizer.tokenize(sentences, 1 << 20)[0]
        layouts = [split_windows(len(own), self.max_tokens, before, after) for own in ids]
        windows = [own[at] for own, cuts in zip(ids, layouts, strict=True) for at, _ in cuts]
        logits = self.logits(Ragged.pack(windows, np.int32))
        inner = Ragged(tokenizer.continues_word(ids), ids.offsets)
        mentions = []
        for sentence, cuts, continues in zip(sentences, layouts, inner, strict=True):
            labels = np.concatenate([next(logits)[used].argmax(axis=1) for _, used in cuts])
            count = len(labels) - before - after
            edges = np.append(np.flatnonzero(~continues[before : before + count]), count)
            tags = [self._labels[label] for label in labels[before + edges[:-1]]]
            spans = tokenizer.spans(sentence, count).tolist()
            mentions.append(
                [(spans[edges[a]][0], spans[edges[b + 1] - 1][1]) for a, b in join_tags(tags)]
            )
        return mentions


class Answer(NamedTuple):
    text: str
    confidence: float
    truncated: bool


def best_span(starts: Doubles, ends: Doubles) -> tuple[int, int]:
    """The first and last token that maximise the start's plus the end's logit."""
    last = int((np.maximum.accumulate(starts) + ends).argmax())
    return int(starts[: last + 1].argmax()), last


def _answer_span(logits: Floats, start: int, stop: int) -> tuple[int, int, float]:
    """The first and last token in [start, stop) with the highest p(first) · p(last), and that.

    ``logits`` is [tokens, 2]. Each softmax covers all the tokens, those of the question too.
    """
    exact: Doubles = logits.astype(np.float64)
    opens, closes = (exact - np.logaddexp.reduce(exact, axis=0))[start:stop].T
    first, last = best_span(opens, closes)
    return first, last, float(np.exp(opens[first] + closes[last]))


class AnswerReader(TokenClassifier):
    """Reads ``reader``, an extractive question-answering model."""

    _option, _head_name, _auto_class = "reader", "qa_outputs", "AutoModelForQuestionAnswering"

    def _load(self, dtype: str, device: str) -> Encoder:
        encoder = super()._load(dtype, device)
        self.model = with_own_tokenizer(self.model)
        return encoder

    def answer(
        self, questions: Sequence[str], passages: Sequence[str], rows: Sequence[int]
    ) -> Iterator[Answer]:
        """The span of ``passages[i]`` that answers ``questions[i]``, as it is written there.

        Of a long passage's parts, the one with the most confident answer gives it.
        """
        windows = self.windows(questions, passages, rows, aligned=False)
        found = self._answers(windows.first, windows.second, [rows[at] for at in windows.owners])
        for _, own in groupby(zip(windows.owners, found, strict=True), itemgetter(0)):
            yield max((answer for _, answer in own), key=attrgetter("confidence"))

    def _answers(
        self, questions: Sequence[str], passages: Sequence[str], rows: Sequence[int]
    ) -> Iterator[Answer]:
        for start in range(0, len(questions), _PAIRS_AT_ONCE):
            some = slice(start, start + _PAIRS_AT_ONCE)
            pairs = self.frame(questions[some], passages[some], rows=rows[some])
            spans = {p: self.model.tokenizer.spans(p, self.max_tokens) for p in set(passages[some])}
            for passage, logits, (begin, stop), cut in zip(
                passages[some], self.logits(pairs), pairs.second, pairs.truncated, strict=True
            ):
                if begin == stop:
                    yield Answer("", 0.0, bool(cut))
                    continue
                first, last, confidence = _answer_span(logits, begin, stop)
                text = passage[spans[passage][first, 0] : spans[passage][last, 1]]
                yield Answer(text.strip(), confidence, bool(cut))
