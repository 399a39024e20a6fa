"""For recipes that train a head on the sentence vectors of a frozen encoder."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

from textmetrics.core.options import Options
from textmetrics.embedders.sentence_vectors import Pooling, SentenceReader
from textmetrics.encoders.source import VectorFile
from textmetrics.training.job import Job
from textmetrics.training.settings import Settings


@dataclass(frozen=True, kw_only=True)
class FrozenSettings(Settings):
    """``encoder`` is a transformer or a file of word vectors.

    ``layer`` counts from 1, and 0 is the top one. ``max_tokens=0`` is the encoder's own limit.
    The ``dtype`` ``auto`` is int8 for a transformer on the CPU, and float32 otherwise.
    """

    encoder: str
    revision: str = ""
    layer: int = 0
    pooling: Pooling = "mean"
    max_tokens: int = 0
    dtype: Literal["auto", "float32", "int8"] = "auto"


def sentence_reader(job: Job, settings: FrozenSettings, **fixed: Any) -> SentenceReader:
    """The reader that ``SentenceReader(options, checkpoint)`` will rebuild for scoring.

    ``fixed`` are further options of the reader, such as ``overflow="window"``.
    """
    source = job.source(settings.encoder, settings.revision)
    static = fixed.get("static") or isinstance(source, VectorFile)
    usual = "int8" if job.device == "cpu" and not static else "float32"
    given = {
        "encoder": source.name,
        "revision": None if source.local else source.identity,
        "layers": settings.layer or None,
        "pooling": settings.pooling,
        "max_tokens": settings.max_tokens or None,
        "dtype": usual if settings.dtype == "auto" else settings.dtype,
        "device": None if static else job.device,
        "cache_bytes": None if static else 0,
        "threads": job.threads,
        "overflow": "truncate",
        "unknown": "refuse",
    }
    options = Options(f"train {job.header['metric']}", given | fixed, {})
    reader = SentenceReader(options)
    options.finish()
    reader.prepare()
    job.header["vectors"] = reader.settings
    return reader
