"""The interface of MoverScore's ``moverscore.py`` (v1). References come first, as there."""

from __future__ import annotations

import functools
import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from textmetrics.compat.translate import dict_weighting, load_resident
from textmetrics.core.columns import text_column
from textmetrics.embedders.idf import Idf
from textmetrics.encoders import pinned
from textmetrics.encoders.source import open_source
from textmetrics.text.tokenizers.tokenizer import Tokenizer

__all__ = ["get_idf_dict", "word_mover_score"]


def _uncased(texts: Sequence[str], field: str, tokenizer: Tokenizer) -> list[str]:
    """The originals ask any tokenizer for lower case, and BERT's then also strips accents."""
    return list(map(tokenizer.uncased, text_column(texts, field)))


def idf_dict(texts: Sequence[str], encoder: Mapping[str, Any]) -> defaultdict[int, float]:
    source = open_source(encoder["encoder"], encoder.get("revision"))
    table = Idf.count(_uncased(texts, "arr", source.tokenizer), source.tokenizer, source.max_tokens)
    unseen = math.log(table.documents + 1)
    seen = {i: w for i, w in enumerate(table.weights.tolist()) if not math.isclose(w, unseen)}
    return defaultdict(functools.partial(float, unseen), seen)


def mover_scores(
    refs: Sequence[str],
    hyps: Sequence[str],
    idf_dict_ref: Mapping[int, float],
    idf_dict_hyp: Mapping[int, float],
    stop_words: Collection[str],
    **options: Any,
) -> list[float]:
    if isinstance(stop_words, Iterable) and not isinstance(stop_words, str):
        stop_words = frozenset(stop_words)  # hashable, to keep the metric resident
    metric = load_resident("moverscore", stop_words=stop_words, **options)
    metric = metric.with_weighting(dict_weighting(metric, idf_dict_hyp, idf_dict_ref))
    hyps, refs = (
        _uncased(*side, metric.reader.vocabulary) for side in ((hyps, "hyps"), (refs, "refs"))
    )
    values = metric.score(hyps, references=refs).values
    assert values is not None
    return values.tolist()


def get_idf_dict(
    arr: Sequence[str], nthreads: int = 4, *, encoder: str | None = None
) -> defaultdict[int, float]:
    """Piece id to ln((N + 1) / (df + 1)). Counting takes one of the ``nthreads``."""
    return idf_dict(arr, {"encoder": encoder} if encoder else pinned.BERT)


def word_mover_score(
    refs: Sequence[str],
    hyps: Sequence[str],
    idf_dict_ref: Mapping[int, float],
    idf_dict_hyp: Mapping[int, float],
    stop_words: Collection[str] = (),
    n_gram: int = 1,
    remove_subwords: bool = True,
    batch_size: int | None = None,
    device: Any = None,
    *,
    encoder: str | None = None,
    dtype: str = "float32",
) -> list[float]:
    """1 - EMD of each pair, by the ``v1`` preset."""
    return mover_scores(
        refs,
        hyps,
        idf_dict_ref,
        idf_dict_hyp,
        stop_words,
        preset="v1",
        ngram=n_gram,
        subwords="first" if remove_subwords else "all",
        batch_size=batch_size,
        device=device,
        encoder=encoder,
        dtype=dtype,
    )
