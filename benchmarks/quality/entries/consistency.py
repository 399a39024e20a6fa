"""FactCC and entailment, with the simple baselines that FactCC has to beat."""

from collections import Counter
from itertools import pairwise

import numpy as np

from benchmarks.quality.entries import Entry
from textmetrics.contract.metric import Metric
from textmetrics.contract.scores import Measured
from textmetrics.embedders.public_classifier import PublicClassifier
from textmetrics.text.segments import WORD, split_sentences

SETS = ("factcc_test", "falke_ranking", "qags")


def _words(text):
    return WORD.findall(text.lower())


class BigramPrecision(Metric):
    """The share of the candidate's word pairs that the source has."""

    kind = "bigram-precision"
    needs = ("sources",)
    range = (0.0, 1.0)

    def configure(self, options):
        pass

    def measure(self, rows):
        values = []
        for text, sources in zip(rows.candidates, rows.fields["sources"], strict=True):
            own, theirs = (Counter(pairwise(_words(t))) for t in (text, " ".join(sources)))
            values.append((own & theirs).total() / max(1, own.total()))
        return Measured(np.array(values))


class TwoSentenceEntailment(Metric):
    """P(entailment) of the whole candidate, given the two sentences that share most words."""

    kind = "two-sentence-entailment"
    needs = ("sources",)
    range = (0.0, 1.0)

    def configure(self, options):
        options.defaults.update(
            encoder="cross-encoder/nli-MiniLM2-L6-H768",
            revision="b95119ce93d3e065de6214e38cd4a97b0f2f2c6d",
            dtype="int8",
        )
        self._classifier = PublicClassifier(options)

    def measure(self, rows):
        premises = []
        for text, sources in zip(rows.candidates, rows.fields["sources"], strict=True):
            sentences, words = split_sentences(" ".join(sources)), set(_words(text))
            lacking = [len(words.difference(_words(sentence))) for sentence in sentences]
            best = sorted(np.argsort(lacking, kind="stable")[:2])
            premises.append(" ".join(sentences[at].strip() for at in best))
        odds = np.exp(self._classifier.logits(self._classifier.frame(premises, rows.candidates)))
        return Measured(odds[:, self._classifier.labels.index("entailment")] / odds.sum(axis=1))


ENTRIES = [
    Entry(
        "FactCC, int8",
        "factcc:dtype=int8",
        SETS,
        {"factcc_test": [0.7415, None], "falke_ranking": [0.300]},
        "Kryscinski et al. 2020, FactCC",
    ),
    Entry("Baseline: bigram precision against the source", BigramPrecision, SETS),
    Entry("Baseline: nli-MiniLM2-L6-H768 on two sentences, int8", TwoSentenceEntailment, SETS[:2]),
    Entry("Entailment, int8", "entailment:dtype=int8", ("grade_eval",)),
]

_OTHER_MODEL = """
Ours is not the paper's model: it starts from a stronger encoder that was trained on entailment,
reads retrieved evidence, and also learns from shortened and wrongly joined sentences, and from
labelled answers. We have not measured how much each of these adds.
"""
GAPS = dict.fromkeys(SETS[:2], _OTHER_MODEL)
