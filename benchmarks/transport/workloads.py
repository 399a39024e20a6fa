"""Transport problems made from real texts: DistilBERT vectors of word pieces, IDF weights."""

import hashlib
import math
import os
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.spatial.distance import cdist

from benchmarks.common import read_set, sample
from textmetrics.core.ragged import Ragged
from textmetrics.core.storage import load_arrays, save_arrays

ENCODER = "distilbert/distilbert-base-uncased"
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "textmetrics", "benchmarks")
SIZES = ("sentence", "summary", "document")
DOCUMENT_PIECES = 400


@dataclass(frozen=True)
class Workload:
    """Lists with one array per problem: float32 unit vectors, float64 weights and costs."""

    x: list
    y: list
    a: list
    b: list
    costs: list

    @property
    def shape(self) -> str:
        rows, columns = np.mean([matrix.shape for matrix in self.costs], axis=0)
        return f"{rows:.0f} × {columns:.0f}"


def _texts(data: Path, size: str) -> tuple[list[str], list[tuple[int, int]]]:
    """Seeded texts, and the pairs of them that make the problems."""
    if size == "document":
        articles = sorted({row["source"] for row in read_set(data, "realsumm")})
        texts = sample([text for text in articles if len(text.split()) > DOCUMENT_PIECES], 12)
        return texts, [(i, (i + step) % 12) for i in range(12) for step in (1, 2)]
    name, count = ("wmt17_da", 300) if size == "sentence" else ("tac2008", 40)
    rows = sample([row for row in read_set(data, name) if row["candidate"].strip()], count)
    texts = [text for row in rows for text in (row["candidate"], row["references"][0])]
    return texts, [(2 * k, 2 * k + 1) for k in range(count)]


def _encode(texts: list[str]) -> dict[str, np.ndarray]:
    import torch
    from transformers import AutoModel, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(ENCODER)
    model = AutoModel.from_pretrained(ENCODER).eval()
    pieces = tokenizer(texts, truncation=True, max_length=DOCUMENT_PIECES + 2)["input_ids"]
    with torch.inference_mode():
        states = [model(torch.tensor([ids])).last_hidden_state[0, 1:-1] for ids in pieces]
    vectors = Ragged.pack([torch.nn.functional.normalize(state).numpy() for state in states])
    counts = Counter(piece for ids in pieces for piece in set(ids))
    # One text more than there are, so that a piece in every text keeps some weight.
    idf = [math.log((len(texts) + 2) / (counts[p] + 1)) for ids in pieces for p in ids[1:-1]]
    return {"vectors": vectors.values, "offsets": vectors.offsets, "idf": np.array(idf)}


def load(data: Path, size: str) -> Workload:
    """The problems of one size. The vectors are kept on disk after the first call."""
    texts, pairs = _texts(data, size)
    key = hashlib.sha256(repr((ENCODER, DOCUMENT_PIECES, texts)).encode()).hexdigest()[:16]
    path = CACHE / f"transport-{size}-{key}.safetensors"
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        save_arrays(path, "workload", 1, {}, _encode(texts))
    _, arrays = load_arrays(path, "workload", 1)
    vectors = Ragged(arrays["vectors"], arrays["offsets"])
    weights = [idf / idf.sum() for idf in Ragged(arrays["idf"], arrays["offsets"])]
    x, y = ([vectors[pair[side]] for pair in pairs] for side in (0, 1))
    a, b = ([weights[pair[side]] for pair in pairs] for side in (0, 1))
    return Workload(x, y, a, b, [cdist(left, right) for left, right in zip(x, y, strict=True)])
