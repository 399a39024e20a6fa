"""What the metrics of a summary against its sources share: each source is counted once."""

from __future__ import annotations

import os
from dataclasses import dataclass
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from textmetrics.contract.metric import Metric
from textmetrics.contract.rows import Rows
from textmetrics.contract.scores import Measured
from textmetrics.core.arrays import Doubles, Ints, Mask
from textmetrics.core.errors import InputError, RowError
from textmetrics.core.options import Options
from textmetrics.core.ragged import Ragged, offsets_of
from textmetrics.core.threads import resolve_threads
from textmetrics.ngrams.bags import Bags
from textmetrics.ngrams.tokens import distinct
from textmetrics.text.background import Background
from textmetrics.text.stemming import read_stem_language, sign_snowball
from textmetrics.text.stop_words import STOP_LISTS
from textmetrics.text.units import WORD_SPLITTERS, ReadTexts, Units


@dataclass(frozen=True, eq=False)
class Pooled:
    """A bag for each distinct list of documents in one field. Row r has ``bags[of_row[r]]``."""

    bags: Bags
    of_row: Ints

    def counts_of(self, summaries: Bags) -> Ints:
        return self.bags.counts_of(summaries, self.of_row)

    def totals_of(self, summaries: Bags) -> Ints:
        """For each entry of the summaries, the total of its row's bag."""
        return self.bags.totals[self.of_row][summaries.owner]

    def take(self, rows: slice) -> Pooled:
        return Pooled(self.bags, self.of_row[rows])


@dataclass(frozen=True, eq=False)
class Topics:
    """A bag for each row's summary, which is text ``texts[row]`` of ``read``, and its fields'."""

    read: ReadTexts
    texts: Ints
    summaries: Bags
    sources: Pooled
    backgrounds: Pooled | None = None
    titles: Pooled | None = None

    @property
    def wordless(self) -> Mask:
        return self.read.written.lengths[self.texts] == 0


def check_worded(field: str, lacking: Mask) -> None:
    for row in lacking.nonzero()[0][:1]:
        raise RowError(
            int(row), f"the {field} have no word to count; give some text, or leave the row out"
        )


class SourceMetric(Metric):
    """A metric of a summary's words against those of its source documents."""

    needs: tuple[str, ...] = ("sources",)
    _background: Background | None = None

    def _read_units(self, options: Options, stop_words: str, ngram: int = 1) -> None:
        stem = options.flag("use_stemmer", True)
        if stem:
            sign_snowball(options)
        language = read_stem_language(options) if stem else "en"
        stopped = options.words(
            "stop_words", STOP_LISTS, "none" if options.is_foreign else stop_words
        )
        tokenize = options.correction("tokenize", WORD_SPLITTERS, "auto", "spaces")
        self._units = Units(stem, stopped, ngram, tokenize, language)

    def _read_background(self, options: Options) -> None:
        """A fitted background stands for every row's own."""
        options.require_for_hash("background")
        given = options.raw("background")
        if given is None:
            return
        if isinstance(given, str | os.PathLike):
            given = Background.load(given)
        if not isinstance(given, Background):
            raise InputError(
                f"{self.kind}: background is a {type(given).__name__}; give "
                "tm.Background.fit(texts) or its file, or give each row's texts as backgrounds="
            )
        wanted = self._units.settings
        if differing := [key for key in wanted if given.settings[key] != wanted[key]]:
            keys = ("use_stemmer", "stop_words", "ngram")
            same = ", ".join(f"{k}={options.signed[k]!r}" for k in keys if k in options.signed)
            same += f", lang={self._units.language!r}" * (self._units.language != "en")
            raise InputError(
                f"{self.kind}: the background was fitted with another {' and '.join(differing)} "
                f"setting; fit it with tm.Background.fit(texts, {same})"
            )
        if options.raw("tokenize") != "spaces" and given.holds_unspaced_runs():
            raise InputError(
                f"{self.kind}: the background counts whole runs of an unspaced script as words; "
                "fit it again, or give tokenize=spaces"
            )
        options.sign_hash("background", given.digest)
        options.given["background"] = given
        self._background, self.optional = given, ()

    def _topics(self, rows: Rows) -> Topics:
        fields = [name for name in (*self.needs, *self.optional) if name in rows.fields]
        lists = {name: distinct(rows.fields[name]) for name in fields}
        documents = (chain.from_iterable(groups) for groups, _ in lists.values())
        texts, places = distinct(chain(rows.candidates, *documents))
        read = self._units.read(texts, resolve_threads(self.threads))
        own, places = places[: len(rows)], places[len(rows) :]
        words = read.written.lengths
        summaries = Bags.each(read.units, own)

        pooled = {}
        for name, (groups, of_row) in lists.items():
            offsets = offsets_of(list(map(len, groups)))
            members, places = Ragged(places[: offsets[-1]], offsets), places[offsets[-1] :]
            pooled[name] = Pooled(Bags.count(read.units, members), of_row)
            amounts = self._substance(pooled[name].bags, Ragged(words[members.values], offsets))
            if name != "titles":
                check_worded(name, (amounts[of_row] == 0) & (summaries.totals > 0))
        if self._background is not None:
            pooled["backgrounds"] = Pooled(self._background.bag(read), np.zeros_like(own))
        return Topics(read, own, summaries, **pooled)

    def _substance(self, bags: Bags, words: Ragged) -> NDArray:
        """By list of documents, what it must have some of: units, to have a distribution."""
        return bags.totals

    def _measured(
        self, values: Doubles, parts: dict[str, Doubles], empty: Mask, bottom: Doubles | None = None
    ) -> Measured:
        """``bottom`` is each row's worst value, where the metric as a whole has none."""
        parts = {name: np.where(empty, np.nan, parts[name]) for name in self.parts}
        worst = self.worst if bottom is None else bottom
        values = (np.maximum if self.higher_is_better else np.minimum)(values, worst)
        return Measured(np.where(empty, worst, values), parts, {"empty": empty})
