"""θ_I (Peyrard, 2019): how much of what is important in the sources a summary holds."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from textmetrics.contract.rows import Rows
from textmetrics.contract.scores import Measured
from textmetrics.core.arrays import Doubles, Ints
from textmetrics.core.options import Options
from textmetrics.metrics.summary.topics import SourceMetric, Topics
from textmetrics.ngrams.bags import Bags, jensen_shannon, log
from textmetrics.text.units import MAX_NGRAM

if TYPE_CHECKING:
    from textmetrics.contract.explanation import Explanation

_RANGES = {"js": (-math.log(2), 0.0), "js_back": (0.0, math.log(2))}
_MOST_WORDS = 1_000_000


class ThetaI(SourceMetric):
    """Peyrard's importance of a summary's words, given sources and background; no reference.

    With P_S, P_D and P_K the word distributions of the summary, the sources and the background,
    θ_I = -Red + α Rel + β Inf, where Red = Σ P_S ln P_S, Rel = Σ P_S ln P_D and
    Inf = -Σ P_S ln P_K. Values compare only between summaries of the same sources.
    """

    kind = "theta_i"
    optional: tuple[str, ...] = ("backgrounds",)
    parts = ("redundancy", "relevance", "informativeness", "kl", "js", "kl_back", "js_back")

    def configure(self, options: Options) -> None:
        self._value = options.choice("measure", (self.kind, *self.parts), self.kind)
        self.range = _RANGES.get(self._value, self.range)
        self.higher_is_better = self._value != "redundancy"
        self._alpha = self._beta = 1.0
        if self._value == self.kind:
            self._alpha = options.number("alpha", 1.0, zero_allowed=True)
            self._beta = options.number("beta", 1.0, zero_allowed=True)
        additive = options.choice("unseen", ("additive", "skip"), "additive") == "additive"
        self._delta = options.number("delta", 0.0005) if additive else 0.0
        ngram = options.integer("ngram", 1, 1, MAX_NGRAM)
        self._read_units(options, "english" if ngram > 1 else "none", ngram)
        setting = options.choice("setting", ("auto", "generic", "update"), "auto")
        if setting == "generic":
            self.optional = ()
            return
        self._read_background(options)
        if setting == "update" and self._background is None:
            self.needs, self.optional = ("sources", "backgrounds"), ()

    def measure(self, rows: Rows) -> Measured:
        return self._score(self._topics(rows))

    def _score(self, topics: Topics) -> Measured:
        summaries = topics.summaries
        p = summaries.shares
        (source, background), (smooth_source, smooth_background) = self._shares(topics, summaries)
        own, log_source, log_background = np.log(p), log(smooth_source), log(smooth_background)
        parts = {
            "redundancy": summaries.sum(p * own),
            "relevance": summaries.sum(p * log_source),
            "informativeness": summaries.sum(-p * log_background),
            "kl": summaries.sum(p * (log_source - own) * (smooth_source > 0)),
            "js": 0 - jensen_shannon(summaries, source),
            "kl_back": summaries.sum(p * (own - log_background) * (smooth_background > 0)),
            "js_back": jensen_shannon(summaries, background),
        }
        gain = self._alpha * parts["relevance"] + self._beta * parts["informativeness"]
        values = parts.get(self._value, gain - parts["redundancy"])
        return self._measured(values, parts, summaries.totals == 0, self._lowest(topics))

    def _lowest(self, topics: Topics) -> Doubles | None:
        """By row, the value of a summary of one word that the sources lack; none has less."""
        sources, bins = topics.sources, self._vocabulary(topics) + 1
        total = sources.bags.totals[sources.of_row]
        total = np.where(total > 0, total, _MOST_WORDS)
        relevance = np.log((self._delta or 1) / (total + self._delta * bins))
        news = np.log(bins) * bool(self._delta) if topics.backgrounds is None else 0
        return {
            self.kind: self._alpha * relevance + self._beta * news,
            "redundancy": 0 * relevance,
            "informativeness": 0 * relevance + news,
            "kl_back": 0 * relevance - math.log(_MOST_WORDS),
            "relevance": relevance,
            "kl": relevance,
        }.get(self._value)

    def _shares(
        self, topics: Topics, words: Bags
    ) -> tuple[tuple[Doubles, Doubles], tuple[Doubles, Doubles]]:
        """P_D and P_K at the entries of a bag for each row: as counted, and smoothed."""
        sources, known, delta = topics.sources, topics.backgrounds, self._delta
        in_source, source_total = sources.counts_of(words), sources.totals_of(words)
        vocabulary = self._vocabulary(topics)[words.owner]
        bins = vocabulary + 1  # the last is that of every other word
        smooth_source = (in_source + delta) / (source_total + delta * bins)
        if known is None:
            background = (in_source > 0) / vocabulary
            smooth_background = 1 / bins if delta else background
        else:
            in_background, total = known.counts_of(words), known.totals_of(words)
            background = in_background / total
            smooth_background = (in_background + delta) / (total + delta * bins)
        return (in_source / source_total, background), (smooth_source, smooth_background)

    def _vocabulary(self, topics: Topics) -> Ints:
        """By row, the number of distinct words in its sources and background together."""
        sources, known = topics.sources, topics.backgrounds
        if known is None:
            return sources.bags.sizes[sources.of_row]
        width = len(known.bags)
        kinds, of_row = np.unique(sources.of_row * width + known.of_row, return_inverse=True)
        bags, background = sources.bags.take(kinds // width), kinds % width
        new = bags.sum(known.bags.find(bags, background) < 0).astype(np.int64)
        return (new + known.bags.sizes[background])[of_row]

    def explain_row(self, row: Rows) -> Explanation:
        from textmetrics.metrics.summary.importance_view import Importance

        topics = self._topics(row)
        words = topics.sources.bags
        weights = np.zeros(len(words.counts))
        if topics.backgrounds is None or topics.backgrounds.bags.totals[0]:
            _, (source, background) = self._shares(topics, words)
            logs = self._alpha * log(source) - self._beta * log(background)
            weights = np.exp(logs - logs.max(initial=-math.inf))
        held = topics.summaries.counts_of(words, topics.sources.of_row)
        order = np.argsort(-weights, kind="stable")
        measured = self._score(topics)
        assert measured.values is not None
        self.publish(measured, 1)
        return Importance(
            float(measured.values[0]),
            self.signature,
            {name: float(part[0]) for name, part in measured.parts.items()},
            topics.read.names(words.units.ids[order], as_written=True),
            weights[order] / (weights.sum() or 1),
            held[order] / (topics.summaries.totals[0] or 1),
        )
