"""How a claim and its evidence reach the classifier, in training and in scoring alike."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from textmetrics.core.arrays import Ints, Span
from textmetrics.encoders.pairs import FramedPairs
from textmetrics.text.canonical import canonical
from textmetrics.text.evidence import Document, WordVectors
from textmetrics.text.tokenizers.tokenizer import Tokenizer

# A label with one of these names says that the claim holds.
_TRUE_LABELS = {"entailment", "entailed", "correct", "consistent", "supported", "supports"}
_BRACKETS = re.compile(r"(?i)-(?:(l)|r)[rs]b-")


def consistent_label(labels: Sequence[str]) -> int | None:
    found = [index for index, label in enumerate(labels) if label.lower() in _TRUE_LABELS]
    return found[0] if len(found) == 1 else None


def tolerant_labels(labels: Sequence[str], consistent: int) -> list[int]:
    """Those that do not say that the evidence contradicts the claim."""
    return sorted(
        {consistent, *(at for at, name in enumerate(labels) if name.lower() == "neutral")}
    )


def _with_brackets(text: str) -> str:
    """The Penn Treebank's "-LRB-" as "(", with every other character left in its place."""
    return _BRACKETS.sub(lambda found: ("(" if found[1] else ")").ljust(len(found[0])), text)


def _letter_places(text: str) -> list[int]:
    """Where each letter or digit of ``canonical(text)`` comes from."""
    folded = (unicodedata.normalize("NFKC", sign).lower() for sign in _with_brackets(text))
    return [at for at, signs in enumerate(folded) for sign in signs if sign.isalnum()]


class Question(NamedTuple):
    """Does ``claim`` follow from these passages of a document?"""

    claim: str
    document: Document
    passages: Sequence[int]


@dataclass(frozen=True)
class Speller:
    """``normalize`` gives all text one case and spacing, so that those cannot decide."""

    tokenizer: Tokenizer
    normalize: bool

    def spell(self, text: str) -> str:
        return canonical(_with_brackets(text)) if self.normalize else text

    def document(
        self,
        texts: Sequence[str],
        evidence_tokens: int,
        records: bool = False,
        vectors: WordVectors | None = None,
    ) -> Document:
        frame = len(self.tokenizer.prefix) + len(self.tokenizer.suffix)

        def count(passages: list[str]) -> Ints:
            spelled = [self.spell(passage) for passage in passages]
            return self.tokenizer.tokenize(spelled, 1 << 20)[0].lengths - frame

        return Document(texts, count, max(1, evidence_tokens * 3 // 4), records, vectors)

    def frame(
        self, questions: Sequence[Question], frame: Callable[[list[str], list[str]], FramedPairs]
    ) -> FramedPairs:
        evidence = [
            " ".join(self.spell(q.document.text(q.document.passages[at])) for at in q.passages)
            for q in questions
        ]
        return frame(evidence, [self.spell(question.claim) for question in questions])

    def claim_pieces(self, claim: str, count: int) -> Ints:
        """The characters of ``claim`` behind each of its first tokens; none behind punctuation."""
        spelled, places = self.spell(claim), np.array([*_letter_places(claim), len(claim) - 1])
        spans = self.tokenizer.spans(spelled, count)
        letters = np.cumsum([0, *(sign.isalnum() for sign in spelled)])[spans]
        if self.normalize:
            at = np.clip(letters - [0, 1], 0, len(places) - 1)
            spans = places[at] + [0, 1]
        return spans * (letters[:, 1:] > letters[:, :1])


def passage_edges(question: Question, evidence: Span) -> Ints:
    """The first and last token of each passage that was not cut off, given where they all lie."""
    lengths = question.document.lengths[list(question.passages)]
    starts = evidence[0] + np.cumsum(lengths) - lengths
    edges = np.column_stack([starts, np.clip(starts + lengths, starts + 1, evidence[1]) - 1])
    return edges[: max(1, np.count_nonzero(starts < evidence[1]))]
