"""The Fréchet BERT Distance (Montahaei et al., 2019) between two sets of texts."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from textmetrics._native import encoder as native
from textmetrics.contract.rows import Rows
from textmetrics.contract.set_metric import Flags, SetFigures, SetMetric
from textmetrics.core.arrays import Doubles
from textmetrics.core.errors import warn
from textmetrics.core.options import Options
from textmetrics.embedders.encoder_options import read_source, speak_language
from textmetrics.embedders.sentence_vectors import SentenceReader, SentenceVectors
from textmetrics.encoders import pinned
from textmetrics.encoders.heads import read_pooler
from textmetrics.encoders.sentence_modules import has_modules

_ROWS_AT_ONCE = 4096
_OTHER_FEATURES = {"pooling", "layers", "aggregation", "static"}


def moments(vectors: NDArray[np.floating]) -> Doubles:
    """The count, the sum and the upper half of XᵀX, which all add up over shards."""
    x = vectors.astype(np.float64)
    return np.concatenate([[len(x)], x.sum(axis=0), (x.T @ x)[np.triu_indices(x.shape[1])]])


def gaussian(sums: Doubles, width: int) -> tuple[Doubles, Doubles]:
    """From :func:`moments`, the mean and a matrix F such that FFᵀ is the covariance."""
    count, mean = sums[0], sums[1 : 1 + width] / sums[0]
    squares = np.zeros((width, width))
    squares[np.triu_indices(width)] = sums[1 + width :]
    variances, axes = np.linalg.eigh(squares - count * np.outer(mean, mean), UPLO="U")
    # A root would make the rounding noise of a singular covariance a hundred million times louder.
    real = variances > 16 * np.finfo(np.float64).eps * np.trace(squares)
    return mean, axes[:, real] * np.sqrt(variances[real] / (count - 1))


def squared_distance(first: Doubles, second: Doubles, width: int) -> float:
    """‖μ₁ − μ₂‖² + tr Σ₁ + tr Σ₂ − 2 tr (Σ₁Σ₂)^½; the last sums the singular values of F₁ᵀF₂."""
    (mean_1, f_1), (mean_2, f_2) = gaussian(first, width), gaussian(second, width)
    shared = np.linalg.svd(f_1.T @ f_2, compute_uv=False).sum() if f_1.size and f_2.size else 0
    apart = np.square(mean_1 - mean_2).sum() + np.square(f_1).sum() + np.square(f_2).sum()
    return max(0.0, float(apart - 2 * shared))


class Fbd(SetMetric):
    """The squared Fréchet distance between the sets of candidates and references."""

    kind = "fbd"
    range = (0.0, math.inf)
    higher_is_better = False
    parts = ("distance",)
    least_rows = 2

    def configure(self, options: Options) -> None:
        options.defaults.update(pinned.BERT)
        speak_language(options)
        source = read_source(options)
        weights = read_pooler(source)
        plain = not (_OTHER_FEATURES & {*options.given} or (weights and has_modules(source)))
        pooled = options.flag("pooler", bool(weights) and plain)
        if pooled and weights is None:
            raise options.refuse("pooler", True, f"false, since {source.name} has no pooler")
        if pooled:
            options.defaults["pooling"] = "first"
        self._reader = SentenceReader(options)
        if pooled:
            top = {"pooling": "first", "aggregation": "layer", "static": False}
            top["layers"] = getattr(source, "config", {}).get("num_hidden_layers")
            for key in top:
                if self._reader.settings.get(key, top[key]) != top[key]:
                    wanted = f"{top[key]}, which the pooler reads, or pooler=false"
                    raise options.refuse(key, options.raw(key), wanted)
        self._pooler = native.Linear(*weights, False) if pooled and weights else None
        options.finish()
        self._reader.prepare()

    def _features(self, texts: SentenceVectors) -> NDArray[np.floating]:
        if self._pooler is None or not len(texts.vectors):
            return texts.vectors
        return np.tanh(self._pooler.apply(texts.vectors, 1).astype(float)) * ~texts.empty[:, None]

    def _gather(self, rows: Rows) -> tuple[Doubles, Flags]:
        width = self._reader.width
        totals = np.zeros((2, 1 + width + width * (width + 1) // 2))
        empty, truncated = np.zeros((2, len(rows)), bool)
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            some = slice(start, start + _ROWS_AT_ONCE)
            references = rows.fields["references"][some]
            own = np.arange(len(references))
            owner = own.repeat([len(texts) for texts in references])
            texts = [*rows.candidates[some], *(text for row in references for text in row)]
            read = self._reader.read(texts, (start + np.r_[own, owner]).tolist(), keep=False)
            left, right = read.take(own), read.take(slice(len(own), None))
            # An empty reference among several is a gap. A row of nothing else counts once.
            unworded = np.bincount(owner, ~right.empty) == 0
            kept = ~right.empty
            kept[np.searchsorted(owner, own[unworded])] = True
            totals += [moments(self._features(left)), moments(self._features(right)[kept])]
            empty[some] = left.empty | unworded
            truncated[some] = left.truncated | (np.bincount(owner, right.truncated) > 0)
        return totals.ravel(), {"empty": empty, "truncated": truncated}

    def _rows_in(self, totals: Doubles) -> int:
        return int(totals[0])

    def _figures(self, totals: Doubles) -> SetFigures:
        count, width = self._rows_in(totals), self._reader.width
        if count < width:
            warn(
                f"{self.name}: {count} texts are fewer than the {width} dimensions of their "
                "vectors, so the figure is too high; compare it only with sets of the same size"
            )
        candidates, references = totals.reshape(2, -1)
        squared = squared_distance(candidates, references, width)
        return SetFigures(squared, {"distance": math.sqrt(squared)})
