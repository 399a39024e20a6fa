"""Scores that are saved as they are computed, so that a stopped run resumes."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from textmetrics.contract.metric import Metric, score_rows
from textmetrics.contract.rows import Rows
from textmetrics.core.storage import content_hash, load_arrays, save_arrays

CHUNK_ROWS = 256
_KIND, _VERSION = "quality-scores", 1


def saved_scores(
    metrics: Sequence[Metric], fields: Mapping[str, list], cache: Path, compute: bool = True
) -> list[np.ndarray]:
    """Each metric's values. A chunk's file is named after the signature and the texts it read.

    The metrics must be fitted already, so that a score does not depend on its chunk. Without
    ``compute``, what is not saved is NaN.
    """
    cache.mkdir(parents=True, exist_ok=True)
    values = [[] for _ in metrics]
    for start in range(0, len(fields["candidates"]), CHUNK_ROWS):
        chunk = {name: column[start : start + CHUNK_ROWS] for name, column in fields.items()}
        paths = [_path(metric, chunk, cache) for metric in metrics]
        missing = {path: m for path, m in zip(paths, metrics, strict=True) if not path.exists()}
        candidates = chunk.pop("candidates")
        if missing and compute:
            rows = Rows.check("the benchmark", candidates, chunk, (), chunk)
            # One call, so that metrics over one encoder share a pass.
            for path, scores in zip(missing, score_rows([*missing.values()], rows), strict=True):
                header = {"signature": scores.signature}
                save_arrays(path, _KIND, _VERSION, header, {"values": scores.values})
        for found, path in zip(values, paths, strict=True):
            arrays = load_arrays(path, _KIND, _VERSION)[1] if path.exists() else {}
            found.append(arrays.get("values", np.full(len(candidates), np.nan)))
    return [np.concatenate(chunks) for chunks in values]


def _path(metric: Metric, chunk: Mapping[str, list], cache: Path) -> Path:
    read = {name: chunk.get(name) for name in ("candidates", *metric.needs, *metric.optional)}
    return cache / f"{content_hash({'signature': metric.signature, **read}, {})}.safetensors"
