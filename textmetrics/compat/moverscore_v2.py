"""The interface of MoverScore's ``moverscore_v2.py``. References come first, as there."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from textmetrics.compat.moverscore import idf_dict, mover_scores
from textmetrics.core.errors import warn
from textmetrics.encoders import pinned

__all__ = ["get_idf_dict", "word_mover_score"]


def _encoder(name: str | None) -> dict[str, Any]:
    name = name or os.environ.get("MOVERSCORE_MODEL")
    return {"encoder": name} if name else pinned.DISTILBERT


def get_idf_dict(
    arr: Sequence[str], nthreads: int = 4, *, encoder: str | None = None
) -> defaultdict[int, float]:
    """As v1's, with this version's encoder."""
    return idf_dict(arr, _encoder(encoder))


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
    """1 / (1 + EMD) of each pair, by the ``v2`` preset."""
    if n_gram != 1 or not remove_subwords:
        warn(
            "moverscore_v2 has always ignored n_gram and remove_subwords, and so does this; "
            'tm.load("moverscore:preset=v2,ngram=2,subwords=all") applies them'
        )
    options = {"batch_size": batch_size, "device": device, "dtype": dtype, **_encoder(encoder)}
    return mover_scores(refs, hyps, idf_dict_ref, idf_dict_hyp, stop_words, preset="v2", **options)
