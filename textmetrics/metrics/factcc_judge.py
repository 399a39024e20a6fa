"""The classifier behind FactCC, ours or a public one: from a claim and evidence to a verdict."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, softmax

from textmetrics.core.errors import InputError, warn
from textmetrics.encoders.pairs import Pairs
from textmetrics.metrics.checkpoint import Checkpoint, read_checkpoint
from textmetrics.metrics.factcc_input import Question, Speller, consistent_label, passage_edges
from textmetrics.metrics.options import Options, as_integer
from textmetrics.metrics.pair_reader import PairReader
from textmetrics.metrics.public_classifier import PublicClassifier, asks_for_public
from textmetrics.metrics.token_classifiers import best_span
from textmetrics.text.evidence import Span
from textmetrics.text.segments import WORD

_WHOLE_WORD = re.compile(rf"[$£€]?{WORD.pattern}(?:(?<=\d)[.,]\d+|(?<=n)['’]t\b)*%?")


class Verdict(NamedTuple):
    """``support`` numbers a passage of the document; ``error`` is in the claim's characters."""

    probability: float
    truncated: bool
    support: int = 0
    error: Span | None = None


class Judge(ABC):
    """``settings`` has the evidence that the classifier is used to."""

    reader: PairReader
    speller: Speller
    settings: Mapping[str, Any]

    def __call__(self, questions: Sequence[Question], rows: Sequence[int]) -> list[Verdict]:
        pairs = self.speller.frame(questions, lambda *both: self.reader.frame(*both, rows=rows))
        return self._verdicts(questions, pairs)

    @abstractmethod
    def _verdicts(self, questions: Sequence[Question], pairs: Pairs) -> list[Verdict]: ...


def _plain_verdicts(chances: NDArray[np.float64], pairs: Pairs) -> list[Verdict]:
    return list(map(Verdict, chances.tolist(), pairs.truncated.tolist()))


class _PublicJudge(Judge):
    reader: PublicClassifier

    def __init__(self, options: Options) -> None:
        self.reader = PublicClassifier(options)
        self.speller = Speller(self.reader.model.tokenizer, options.flag("normalize", False))
        self.settings = {"evidence": "retrieval", "evidence_tokens": 128}
        self._label = _read_label(options, self.reader.labels, self.reader.model.name)

    def _verdicts(self, questions: Sequence[Question], pairs: Pairs) -> list[Verdict]:
        logits = self.reader.logits(pairs)
        chances = softmax(logits, axis=1) if logits.shape[1] > 1 else expit(logits)
        return _plain_verdicts(chances[:, self._label], pairs)


def _read_label(options: Options, labels: list[str], name: str) -> int:
    given, known = options.raw("label"), ", ".join(labels)
    if given is None:
        index = consistent_label(labels) if len(labels) > 1 else 0
        if labels == ["LABEL_0", "LABEL_1"]:
            warn(
                f"factcc: {name} does not name its labels, so the first is taken for consistent, "
                "as in FactCC's own checkpoint; give label=0 or label=1 to say which it is"
            )
            index = 0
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

        self.reader, self.settings = PairReader(options, checkpoint), checkpoint.settings
        self.speller = Speller(self.reader.model.tokenizer, normalize=True)
        self._spans, self._threads = spans, as_integer(options.raw("threads"))
        outputs = len(checkpoint.header["labels"]), checkpoint.header["consistent"]
        with building():
            self._head = ConsistencyHead(self.reader.model, self.reader.width, *outputs)
            checkpoint.restore(self._head)

    def _verdicts(self, questions: Sequence[Question], pairs: Pairs) -> list[Verdict]:
        from textmetrics.nn.inference import apply

        states = self.reader.states(pairs) if self._spans else None
        first = self.reader.first(pairs) if states is None else states[pairs.offsets[:-1]]
        verdicts = _plain_verdicts(expit(apply(self._head, first, threads=self._threads)), pairs)
        if states is None:
            return verdicts
        logits = apply(self._head.span_logits, states, threads=self._threads)
        for index, (question, verdict) in enumerate(zip(questions, verdicts, strict=True)):
            own = logits[pairs.offsets[index] : pairs.offsets[index + 1]]
            edges = passage_edges(question, pairs.first[index])
            support = question.passages[int((own[edges[:, 0], 0] + own[edges[:, 1], 1]).argmax())]
            is_false = verdict.probability < 0.5
            error = (
                self._error(question.claim, own[slice(*pairs.second[index])]) if is_false else None
            )
            verdicts[index] = verdict._replace(support=support, error=error)
        return verdicts

    def _error(self, claim: str, logits: NDArray[np.float64]) -> Span:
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
    if asks_for_public(options):
        if spans:
            raise InputError(
                "factccx: a Hugging Face classifier has no span heads; score with factcc, or "
                "start from it with `textmetrics train factccx DATA --encoder NAME`. For a copy "
                "of the usual encoder, give checkpoint=factcc-v1 too"
            )
        return _PublicJudge(options)
    checkpoint = read_checkpoint(options, "factcc-v1", trained_as="factcc")
    if spans and not checkpoint.settings["span_weight"]:
        raise InputError(
            "factccx: the checkpoint was trained without the span heads; "
            "score with factcc, or make one with `textmetrics train factccx`"
        )
    return _TrainedJudge(options, checkpoint, spans)
