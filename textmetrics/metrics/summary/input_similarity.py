"""Input-summary similarity (Louis and Nenkova, 2013)."""

from __future__ import annotations

import math

import numpy as np

from textmetrics.contract.rows import Rows
from textmetrics.contract.scores import Measured
from textmetrics.core.arrays import Doubles, Ints
from textmetrics.core.options import Options
from textmetrics.core.ragged import runs_within
from textmetrics.metrics.counting.overlap import ratio
from textmetrics.metrics.summary.topics import Pooled, SourceMetric
from textmetrics.ngrams.bags import Bags, at, inverse_frequency, jensen_shannon, log

TOPIC_CUTOFF = 10.0
_BINS_PER_WORD = 1.5
_LONG_SUMMARY = 10_000
_ENTRIES_AT_ONCE = 1 << 16
_RANGES = {
    "js": (0.0, math.log(2)),
    "cosine": (0.0, 1.0),
    "topic_density": (0.0, 1.0),
    "topic_coverage": (0.0, 1.0),
}


class InputSimilarity(SourceMetric):
    """The Jensen-Shannon divergence of a summary's words from the sources'; no reference.

    Its parts are Louis and Nenkova's other features. Those of topic words need a background.
    """

    kind = "input_similarity"
    optional: tuple[str, ...] = ("backgrounds",)
    range = _RANGES["js"]
    higher_is_better = False
    parts = (
        "js",
        "js_smoothed",
        "kl_summary_source",
        "kl_source_summary",
        "cosine",
        "unigram_log_likelihood",
        "multinomial_log_likelihood",
        "topic_density",
        "topic_coverage",
    )

    def configure(self, options: Options) -> None:
        self._value = options.choice("measure", self.parts, "js")
        self.range = _RANGES.get(self._value, (-math.inf, math.inf))
        self.higher_is_better = not self._value.startswith(("js", "kl"))
        self._delta = options.number("delta", 0.0005)
        self._read_units(options, "english")
        self._read_background(options)
        if self._value.startswith("topic") and self._background is None:
            self.needs, self.optional = ("sources", "backgrounds"), ()

    def measure(self, rows: Rows) -> Measured:
        topics = self._topics(rows)
        sources, known = topics.sources, topics.backgrounds
        parts = {name: np.full(len(rows), np.nan) for name in self.parts}
        # Each row gets a copy of its sources' bag, so only some rows are in memory at once.
        for run in runs_within(sources.bags.sizes[sources.of_row] + 1, _ENTRIES_AT_ONCE):
            summaries = topics.summaries.take(np.arange(run.start, run.stop))
            own_sources = sources.bags.take(sources.of_row[run])
            with np.errstate(divide="ignore", invalid="ignore"):  # in rows that are flagged empty
                features = self._features(summaries, own_sources, known and known.take(run))
            for name, feature in features.items():
                parts[name][run] = feature
        empty = topics.summaries.totals == 0
        return self._measured(parts[self._value], parts, empty, self._worst_of(sources))

    def _worst_of(self, sources: Pooled) -> Doubles | None:
        """By row, what a very long summary of nothing but other words comes to."""
        total = np.maximum(sources.bags.totals[sources.of_row], _LONG_SUMMARY)
        surprise = np.log(total * (1 / self._delta + _BINS_PER_WORD))
        if self._value.endswith("likelihood"):
            return -total * surprise
        return (
            None if self._value in _RANGES else np.where(self._value == "js_smoothed", 1, surprise)
        )

    def _features(self, summaries: Bags, sources: Bags, known: Pooled | None) -> dict[str, Doubles]:
        rows = np.arange(len(summaries))
        places = sources.find(summaries, rows)
        in_source, in_summary = at(sources.counts, places), summaries.counts_of(sources, rows)
        bins = _BINS_PER_WORD * sources.sizes

        def smoothed(counts: Ints, of: Bags, owner: Ints) -> Doubles:
            return (counts + self._delta) / (of.totals + self._delta * bins)[owner]

        # Divergences run over the words of both: those of the sources, and the summary's others.
        new = places < 0
        owner = np.concatenate((sources.owner, summaries.owner[new]))
        p = smoothed(np.concatenate((in_summary, summaries.counts[new])), summaries, owner)
        q = smoothed(np.concatenate((sources.counts, in_source[new])), sources, owner)
        log_p, log_q, middle = np.log(p), np.log(q), np.log((p + q) / 2)
        divergences = {
            "js_smoothed": (p * (log_p - middle) + q * (log_q - middle)) / 2,
            "kl_summary_source": p * (log_p - log_q),
            "kl_source_summary": q * (log_q - log_p),
        }
        features = {
            name: np.bincount(owner, terms, len(rows)).astype(np.float64)
            for name, terms in divergences.items()
        }
        features["js"] = jensen_shannon(summaries, in_source / sources.totals[summaries.owner])

        own, theirs = (bags.counts * _idf(bags, known) for bags in (summaries, sources))
        norms = np.sqrt(summaries.sum(own**2) * sources.sum(theirs**2))
        features["cosine"] = np.minimum(summaries.sum(own * at(theirs, places)) / norms, 1)

        likelihood = summaries.sum(
            summaries.counts * np.log(smoothed(in_source, sources, summaries.owner))
        )
        orders = _log_factorial(summaries.totals) - summaries.sum(_log_factorial(summaries.counts))
        features["unigram_log_likelihood"] = likelihood
        features["multinomial_log_likelihood"] = likelihood + orders

        if known is not None:
            topical = _is_topical(sources, known)
            features["topic_density"] = sources.sum(topical * in_summary) / summaries.totals
            covered = sources.sum(topical & (in_summary > 0))
            features["topic_coverage"] = ratio(covered, sources.sum(topical))
        return features


def _idf(words: Bags, known: Pooled | None) -> Doubles | float:
    if known is None:
        return 1.0
    documents = at(known.bags.documents, known.bags.find(words, known.of_row))
    return inverse_frequency(documents, known.bags.texts[known.of_row][words.owner])


def _log_factorial(counts: Ints) -> Doubles:
    return np.cumsum(log(np.arange(counts.max(initial=0) + 1)))[counts]


def _is_topical(sources: Bags, known: Pooled) -> np.ndarray:
    """Whether Dunning's likelihood ratio finds a word more common here than in the background."""

    def likelihood(count: Ints, total: Ints) -> Doubles:
        return count * log(count / total) + (total - count) * log(1 - count / total)

    here, total = sources.counts, sources.totals[sources.owner]
    there, known_total = known.counts_of(sources), known.totals_of(sources)
    apart = likelihood(here, total) + likelihood(there, known_total)
    statistic = 2 * (apart - likelihood(here + there, total + known_total))
    return (statistic > TOPIC_CUTOFF) & (here / total > there / known_total)
