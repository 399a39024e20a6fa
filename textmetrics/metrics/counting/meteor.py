"""METEOR (Banerjee and Lavie, 2005), with the numbers of NLTK."""

from __future__ import annotations

import os
from itertools import chain

import numpy as np

from textmetrics.contract.scores import Measured
from textmetrics.core.arrays import Doubles
from textmetrics.core.errors import InputError
from textmetrics.core.options import Options
from textmetrics.core.ragged import offsets_of
from textmetrics.core.threads import resolve_threads
from textmetrics.metrics.counting.overlap import OverlapMetric, empty_rows, ratio, read_tokenizer
from textmetrics.ngrams.tokens import IdPairs, Tokens, align_words, distinct
from textmetrics.text.stemming import read_stem_language, sign_snowball
from textmetrics.text.stems import porter_stems, snowball_stems
from textmetrics.text.tokenizers.splitters import ANY_SCRIPT, SACREBLEU, sacrebleu_choice
from textmetrics.text.wordnet import INSTALL_HINT, WordNet, find_wordnet, open_wordnet


class Meteor(OverlapMetric):
    """Matches of words, stems and WordNet synonyms, less a penalty for order, as in NLTK.

    The score is (1 - γ (chunks / matches)^β) P R / (α P + (1 - α) R), for the best reference.
    """

    kind = "meteor"
    range = (0.0, 1.0)

    def configure(self, options: Options) -> None:
        usual = sacrebleu_choice(options.language or "en").replace("13a", "auto")
        self._splitter = SACREBLEU.get(read_tokenizer(options, SACREBLEU, usual), ANY_SCRIPT)
        if options.signed["tokenize"].endswith("mecab"):
            self._splitter.tokens([""], 1)  # so that a missing extra is named now
        self._stem = read_stem_language(options)
        if self._stem != "en":
            sign_snowball(options)
        self._alpha = _share(options, "alpha", 0.9)
        self._beta = options.number("beta", 3.0, zero_allowed=True)
        self._gamma = _share(options, "gamma", 0.5)
        self._wordnet = _read_wordnet(options)

    def _align(self, texts: list[str], pairs: IdPairs) -> tuple[Doubles, Tokens]:
        """Each pair's score, and the texts' words."""
        threads = resolve_threads(self.threads)
        tokens, words = self._splitter.words(texts, threads)
        tokens, words = tokens.renamed(list(map(str.lower, words)))
        stemmed = porter_stems(words) if self._stem == "en" else snowball_stems(words, self._stem)
        stems, stem_of = distinct(stemmed)
        synonyms = self._synonyms(stems)
        matches, chunks = align_words(tokens, pairs, stem_of.astype(np.int32), synonyms, threads).T

        lengths = tokens.lengths
        precision = ratio(matches, pairs.spread(lengths[pairs.candidates]))
        recall = ratio(matches, lengths[pairs.references])
        mean = ratio(precision * recall, self._alpha * precision + (1 - self._alpha) * recall)
        penalty = self._gamma * ratio(chunks, matches) ** self._beta
        return np.minimum((1 - penalty) * mean, 1), tokens

    def _synonyms(self, stems: list[str]) -> Tokens:
        """NLTK looks up what stemming left of a word, and compares the synonyms with stems."""
        if self._wordnet is None:
            return Tokens(np.empty(0, np.int32), np.zeros(len(stems) + 1, np.int64), len(stems))
        ids = {stem: index for index, stem in enumerate(stems)}
        found = [[ids[s] for s in self._wordnet.synonyms(stem) if s in ids] for stem in stems]
        offsets = offsets_of(list(map(len, found)))
        return Tokens(np.fromiter(chain.from_iterable(found), np.int32), offsets, len(stems))

    def _compare(self, texts: list[str], pairs: IdPairs) -> Measured:
        values, tokens = self._align(texts, pairs)
        return Measured(pairs.reduce(np.maximum, values), flags=empty_rows(tokens, pairs))

    def _each_pair(self, texts: list[str], pairs: IdPairs) -> Doubles:
        return self._align(texts, pairs)[0]


def _share(options: Options, key: str, default: float) -> float:
    value = options.number(key, default, zero_allowed=True)
    if value > 1:
        raise options.refuse(key, value, "a number from 0 to 1")
    return value


def _read_wordnet(options: Options) -> WordNet | None:
    """The WordNet that ``synonyms`` and ``wordnet`` ask for. It is signed by version and hash."""
    wanted = options.raw("synonyms", "wordnet" if "wordnet" in options.given else "none")
    if not isinstance(wanted, str) or not (
        wanted in ("auto", "none", "wordnet") or wanted.startswith("wordnet-")
    ):
        raise options.refuse("synonyms", wanted, "auto, wordnet or none")
    wordnet = None
    if wanted != "none":
        place = options.raw("wordnet")
        if not isinstance(place, str | os.PathLike | None):
            raise options.refuse("wordnet", place, "the folder or zip file of a WordNet database")
        place = find_wordnet() if place is None else place
        if place is not None:
            wordnet = open_wordnet(place)
        elif wanted != "auto":
            raise InputError(f"meteor: synonyms={wanted}, but there is no WordNet; {INSTALL_HINT}")
    label = wordnet.label if wordnet else "none"
    if wanted.startswith("wordnet-") and wanted != label:
        raise InputError(
            f"meteor: the signature was made with {wanted}, but the database here is {label}; "
            "name the original with wordnet=, or give synonyms=wordnet to use this one"
        )
    # A pickle must not score otherwise on a machine where something else is installed.
    options.given["synonyms"] = options.sign("synonyms", label)
    return wordnet
