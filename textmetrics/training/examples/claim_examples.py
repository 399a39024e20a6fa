"""A claim beside the evidence that it is trained on, and where its spans lie in the tokens."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from textmetrics.core.arrays import Ints, Span
from textmetrics.encoders.pairs import FramedPairs
from textmetrics.metrics.factuality.questions import Question, Speller, passage_edges
from textmetrics.perturb.frame import pick
from textmetrics.text.evidence import Document
from textmetrics.training.examples.claims import Claim


class Target(NamedTuple):
    """The tokens that the span head numbered ``head`` chooses among, and the right choice."""

    head: int
    tokens: Ints
    right: int


def _within(document: Document, spans: Sequence[Span]) -> list[int]:
    return [
        at
        for start, stop in spans
        for at, passage in enumerate(document.passages)
        if start < passage.stop and passage.start < stop
    ]


def ask(
    claim: Claim, document: Document, windows: bool, budget: int, random: np.random.Generator
) -> Question:
    """The evidence as scoring would find it, but with the claim's own sentences for certain."""
    own = _within(document, claim.support)
    if not own:
        return Question(claim.text, document, document.retrieve(claim.text, budget))
    near = [at for at in range(min(own) - 2, max(own) + 3) if 0 <= at < len(document.passages)]
    near = [at for at in near if at not in own]
    if "unsupported" in claim.applied and near:
        return Question(claim.text, document, [pick(random, near)])
    if windows and (fitting := [w for w in document.windows(budget) if set(own) <= set(w)]):
        return Question(claim.text, document, pick(random, fitting))
    others = document.retrieve(claim.text, budget)
    # False claims draw in more sentences, and that must not give them away.
    if claim.consistent and near and len(others) == 1 and random.random() < 0.5:
        others.append(pick(random, near))
    for at in others:
        if at not in own and document.lengths[[*own, at]].sum() <= budget:
            own.append(at)
    return Question(claim.text, document, sorted(set(own)))


def span_targets(
    claim: Claim, question: Question, pairs: FramedPairs, index: int, speller: Speller
) -> Iterator[Target]:
    """There are none for a span that is unknown or was cut off."""
    edges = passage_edges(question, pairs.first[index])
    shown = list(question.passages)[: len(edges)]
    if support := [
        shown.index(at) for at in _within(question.document, claim.support[:1]) if at in shown
    ]:
        yield Target(0, edges[:, 0], support[0])
        yield Target(1, edges[:, 1], support[-1])
    start, stop = pairs.second[index]
    pieces = speller.claim_pieces(claim.text, stop - start)
    words = np.flatnonzero(pieces[:, 1])
    # The pair's last token stands for "no error".
    tokens = np.append(start + words, pairs.offsets[index + 1] - pairs.offsets[index] - 1)
    edited = np.array([len(words)] * claim.consistent)
    if claim.error:
        edited = np.flatnonzero(
            (pieces[words, 0] < claim.error[1]) & (pieces[words, 1] > claim.error[0])
        )
    if len(edited):
        yield Target(2, tokens, int(edited[0]))
        yield Target(3, tokens, int(edited[-1]))
