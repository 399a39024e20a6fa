"""The classifier behind FactCC, ours or a public one: from a claim and evidence to a ruling."""

from __future__ import annotations

import functools
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, softmax

from textmetrics.core.arrays import Doubles, Span
from textmetrics.core.errors import InputError
from textmetrics.core.options import Options, as_integer
from textmetrics.embedders.checkpoint import Checkpoint, read_checkpoint
from textmetrics.embedders.pair_reader import PairReader
from textmetrics.embedders.public_classifier import PublicClassifier, asks_for_public
from textmetrics.embedders.token_classifiers import best_span
from textmetrics.encoders import pinned
from textmetrics.encoders.pairs import FramedPairs, frame_pairs
from textmetrics.metrics.factuality.questions import (
    Question,
    Speller,
    consistent_label,
    passage_edges,
    tolerant_labels,
)
from textmetrics.text.segments import WORD

_WHOLE_WORD = re.compile(rf"[$£€]?{WORD.pattern}(?:(?<=\d)[.,]\d+|(?<=n)['’]t\b)*%?")


class Ruling(NamedTuple):
    """``support`` numbers a passage of the document; ``error`` is in the claim's characters."""

    probability: float
    uncontradicted: float
    truncated: bool
    support: int = 0
    error: Span | None = None


class Judge(ABC):
    """``settings`` has the evidence that the classifier is used to."""

    reader: PairReader
    speller: Speller
    settings: Mapping[str, Any]
    usual_match = "meaning"

    def __call__(self, questions: Sequence[Question], rows: Sequence[int]) -> list[Ruling]:
        pairs = self.speller.frame(questions, lambda *both: self.reader.frame(*both, rows=rows))
        return self._rulings(questions, pairs)

    @abstractmethod
    def _rulings(self, questions: Sequence[Question], pairs: FramedPairs) -> list[Ruling]: ...


def _plain_rulings(chances: Doubles, tolerated: Doubles, pairs: FramedPairs) -> list[Ruling]:
    return list(map(Ruling, chances.tolist(), tolerated.tolist(), pairs.truncated.tolist()))


class _PublicJudge(Judge):
    reader: PublicClassifier

    def __init__(self, options: Options) -> None:
        self.reader = PublicClassifier(options, compares=True)
        self.speller = Speller(self.reader.model.tokenizer, options.flag("normalize", False))
        self.settings = {"evidence": "retrieval", "evidence_tokens": 128}
        # Some models' input embeddings say little of meaning.
        self.usual_match = "words"
        self._label = _read_label(options, self.reader)

    def _rulings(self, questions: Sequence[Question], pairs: FramedPairs) -> list[Ruling]:
        logits = self.reader.logits(pairs)
        chances = softmax(logits, axis=1) if logits.shape[1] > 1 else expit(logits)
        tolerated = chances[:, tolerant_labels(self.reader.labels, self._label)].sum(axis=1)
        return _plain_rulings(chances[:, self._label], tolerated.clip(max=1), pairs)


def _probed_label(reader: PublicClassifier) -> int:
    """Of two unnamed labels, the one that rises from a false claim to a true one."""
    fact = "The ferry left the harbour at six."
    claims = fact, "The ferry did not leave the harbour.", "Anna bought nine yellow bananas."
    pairs = frame_pairs(reader.model, [fact] * 3, claims, max_tokens=reader.max_tokens)
    true, *false = reader.logits(pairs)
    return int((true - np.mean(false, axis=0)).argmax())


def _read_label(options: Options, reader: PublicClassifier) -> int:
    labels, name = reader.labels, reader.model.name
    given, known = options.raw("label"), ", ".join(labels)
    if given is None:
        index = consistent_label(labels) if len(labels) > 1 else 0
        if labels == ["LABEL_0", "LABEL_1"]:
            index = _probed_label(reader)
        if index is None:
            raise InputError(
                f"factcc: it is not clear which label of {name} means consistent; "
                f"give label= with one of {known}"
            )
    else:
        index = labels.index(given) if given in labels else as_integer(given)
        if index is None or not 0 <= index < len(labels):
            raise options.refuse("label", given, f"one of {known}, or its number from 0")
    options.sign("label", labels[index])
    return index


class _TrainedJudge(Judge):
    def __init__(self, options: Options, checkpoint: Checkpoint, spans: bool) -> None:
        from textmetrics.nn.factcc import ConsistencyHead
        from textmetrics.nn.inference import building

        self.reader, self.settings = (
            PairReader(options, checkpoint, compares=True),
            checkpoint.settings,
        )
        self.speller = Speller(self.reader.model.tokenizer, normalize=True)
        self._spans, self.threads = spans, options.threads
        labels, consistent = checkpoint.header["labels"], checkpoint.header["consistent"]
        self._tolerant = tolerant_labels(labels, consistent)
        with building():
            self._head = ConsistencyHead(
                self.reader.model, self.reader.width, len(labels), consistent
            )
            checkpoint.restore(self._head)

    def _rulings(self, questions: Sequence[Question], pairs: FramedPairs) -> list[Ruling]:
        from textmetrics.nn.inference import apply

        states = self.reader.states(pairs) if self._spans else None
        first = self.reader.first(pairs) if states is None else states[pairs.offsets[:-1]]
        heads = self._head, functools.partial(self._head.odds_of, self._tolerant)
        chances, tolerated = (expit(apply(head, first, threads=self.threads)) for head in heads)
        rulings = _plain_rulings(chances, tolerated, pairs)
        if states is None:
            return rulings
        logits = apply(self._head.span_logits, states, threads=self.threads)
        for index, (question, ruling) in enumerate(zip(questions, rulings, strict=True)):
            own = logits[pairs.offsets[index] : pairs.offsets[index + 1]]
            edges = passage_edges(question, pairs.first[index])
            support = question.passages[int((own[edges[:, 0], 0] + own[edges[:, 1], 1]).argmax())]
            is_false = ruling.probability < 0.5
            error = (
                self._error(question.claim, own[slice(*pairs.second[index])]) if is_false else None
            )
            rulings[index] = ruling._replace(support=support, error=error)
        return rulings

    def _error(self, claim: str, logits: Doubles) -> Span:
        pieces = self.speller.claim_pieces(claim, len(logits))
        words = np.flatnonzero(pieces[:, 1])
        if not len(words):
            return 0, len(claim)
        first, last = best_span(logits[words, 2], logits[words, 3])
        start, stop = int(pieces[words[first], 0]), int(pieces[words[last], 1])
        touched = [
            w.span() for w in _WHOLE_WORD.finditer(claim) if w.start() < stop and start < w.end()
        ]
        return (touched[0][0], touched[-1][1]) if touched else (start, stop)


def read_judge(options: Options, spans: bool) -> Judge:
    own_model = {"encoder", "checkpoint"} & {*options.given, *options.hashes}
    if options.is_foreign and not own_model and not spans:
        options.given.update(pinned.MDEBERTA)
    if asks_for_public(options):
        if spans:
            raise InputError(
                "factccx: a Hugging Face classifier has no span heads; score with factcc, or "
                "start from it with `textmetrics train factccx DATA --encoder NAME`. For a copy "
                "of the usual encoder, give checkpoint=factcc-v2 too"
            )
        return _PublicJudge(options)
    checkpoint = read_checkpoint(options, "factcc-v2", trained_as="factcc")
    if spans and not checkpoint.settings["span_weight"]:
        raise InputError(
            "factccx: the checkpoint was trained without the span heads; "
            "score with factcc, or make one with `textmetrics train factccx`"
        )
    return _TrainedJudge(options, checkpoint, spans)
