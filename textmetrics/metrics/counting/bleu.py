"""BLEU (Papineni et al., 2002), with the numbers of sacreBLEU (Post, 2018)."""

from __future__ import annotations

import hashlib
import os
from pathlib import Path

from textmetrics._native import ngrams
from textmetrics._native import text as native
from textmetrics.contract.scores import Measured
from textmetrics.core.arrays import Doubles
from textmetrics.core.caching import known_paths
from textmetrics.core.options import Options
from textmetrics.core.threads import resolve_threads
from textmetrics.io.streams import open_raw
from textmetrics.metrics.counting.overlap import (
    OverlapMetric,
    empty_rows,
    read_tokenizer,
    tokens_by_script,
)
from textmetrics.ngrams.tokens import IdPairs, Tokens, match_ngrams
from textmetrics.text.tokenizers.splitters import (
    ANY_SCRIPT,
    SACREBLEU,
    Splitter,
    by_sentencepiece,
    sacrebleu_choice,
)

MAX_ORDER = 32
_SMOOTHINGS = ("exp", "floor", "add-k", "none")  # in the order of csrc/ngrams/formulas.h
_SMOOTH_VALUES = {"floor": 0.1, "add-k": 1.0}


def _read_splitter(options: Options) -> Splitter:
    """One of sacreBLEU's by name, or for spBLEU a SentencePiece file, which is signed by hash."""
    if (path := known_paths.get(options.hashes.get("tokenize", ""))) is not None:
        options.given.setdefault("tokenize", path)
    options.require_for_hash("tokenize")
    given = options.raw("tokenize", "auto")
    if not isinstance(given, str | os.PathLike) or given in ("auto", *SACREBLEU):
        usual = sacrebleu_choice(options.language) if options.language else "auto"
        name = read_tokenizer(options, SACREBLEU, usual)
        if name.endswith("mecab"):
            SACREBLEU[name].tokens([""], 1)  # so that a missing extra is named now
        return SACREBLEU.get(name, SACREBLEU["13a"])
    wanted = (
        f"one of auto, {', '.join(SACREBLEU)}, or for spBLEU the path of a SentencePiece model, "
        "such as the one that sacreBLEU keeps for flores200 in ~/.sacrebleu/models"
    )
    if not os.path.isfile(path := Path(os.path.expanduser(given)).absolute()):
        raise options.refuse("tokenize", given, wanted)
    with open_raw(str(path)) as file:
        model = file.read()
    try:
        splitter = by_sentencepiece(model)
    except RuntimeError:
        raise options.refuse("tokenize", given, wanted) from None
    options.sign_hash("tokenize", digest := hashlib.sha256(model).hexdigest()[:16])
    known_paths[digest], options.given["tokenize"] = path, str(path)
    options.defaults["unicode"] = "raw"
    return splitter


class Bleu(OverlapMetric):
    """Clipped n-gram precision with a brevity penalty, as sacreBLEU computes it."""

    kind = "bleu"
    range = (0.0, 100.0)

    def configure(self, options: Options) -> None:
        self._splitter = _read_splitter(options)
        self._auto = options.signed["tokenize"] == "auto"
        self._lowercase = options.flag("lowercase")
        self._order = options.integer("max_ngram_order", 4, 1, MAX_ORDER)
        smoothing, value = options.choice("smooth_method", _SMOOTHINGS, "exp"), 0.0
        if smoothing in _SMOOTH_VALUES:
            default = _SMOOTH_VALUES[smoothing]
            value = options.number("smooth_value", default, zero_allowed=True)
            if smoothing == "floor" and value > 1:
                raise options.refuse("smooth_value", value, "a floor from 0 to 1")
        self._formula = ngrams.Bleu(self._order, self._auto, _SMOOTHINGS.index(smoothing), value)
        # By default, as sacreBLEU's sentence_bleu and corpus_bleu have it.
        effective = options.raw("effective_order", "sentences")
        if effective == "sentences":
            options.sign("effective_order", effective)
            self._effective_rows, self._effective_corpus = True, False
        elif str(effective).lower() in ("true", "false"):
            self._effective_rows = self._effective_corpus = options.flag("effective_order")
        else:
            raise options.refuse("effective_order", effective, "sentences, true or false")
        self.parts = (*(f"precision{n + 1}" for n in range(self._order)), "brevity_penalty")

    def _tokens(self, texts: list[str], pairs: IdPairs) -> tuple[Tokens, IdPairs]:
        threads = resolve_threads(self.threads)
        texts = list(map(str.lower, texts)) if self._lowercase else texts
        if not self._auto:
            return self._splitter.tokens(texts, threads), pairs
        cuts = self._splitter.tokens, ANY_SCRIPT.tokens
        return tokens_by_script(texts, pairs, native.lack_spaces(texts), *cuts, threads)

    def _totals(self, tokens: Tokens, pairs: IdPairs) -> Doubles:
        matches = match_ngrams(
            tokens, pairs, self._order, resolve_threads(self.threads), pooled=True
        )
        return self._formula.totals(tokens, pairs, matches)

    def _compare(self, texts: list[str], pairs: IdPairs) -> Measured:
        tokens, pairs = self._tokens(texts, pairs)
        totals = self._totals(tokens, pairs)
        figures = self._formula.figures(totals, self._effective_rows)
        parts = {part: figures[at] for at, part in enumerate(self.parts, 1)}
        return Measured(figures[0], parts, empty_rows(tokens, pairs), row_totals=totals)

    def _each_pair(self, texts: list[str], pairs: IdPairs) -> Doubles:
        totals = self._totals(*self._tokens(texts, pairs.one_by_one()))
        return self._formula.figures(totals, self._effective_rows)[0]

    def corpus_from(self, totals: Doubles) -> float:
        return self.corpus_figures(totals).item(0)

    def corpus_of_each(self, totals: Doubles) -> Doubles:
        return self.corpus_figures(totals)[0]

    def corpus_figures(self, totals: Doubles) -> Doubles:
        """[1 + parts, rows of totals]: the score, the precisions and the brevity penalty."""
        return self._formula.figures(totals, self._effective_corpus)
