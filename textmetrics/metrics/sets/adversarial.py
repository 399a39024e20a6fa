"""Adversarial error (Bowman et al., 2016; Kannan and Vinyals, 2017)."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from textmetrics.contract.rows import Rows
from textmetrics.contract.set_metric import Flags, SetFigures, SetMetric, SetTooSmall
from textmetrics.core.arrays import Doubles, Floats, Ints
from textmetrics.core.options import Options
from textmetrics.embedders.sentence_vectors import SentenceReader
from textmetrics.encoders import pinned
from textmetrics.text.segments import has_words

# A record has two hashes, of the context and of the pair, each in words that float32 holds exactly.
_HASH_WORDS = 4
_TIE = 1e-9


def fit_logistic(x: Doubles, labels: Doubles, penalty: float) -> Doubles:
    """The weights, then the bias, that minimise Σ cross-entropy + penalty · ‖weights‖² / 2."""
    from scipy.optimize import minimize
    from scipy.special import expit

    def loss(solution: Doubles) -> tuple[float, Doubles]:
        weights = solution[:-1]
        logits = x @ weights + solution[-1]
        errors = expit(logits) - labels
        entropy = (np.logaddexp(0, logits) - labels * logits).sum()
        slope = np.append(errors @ x + penalty * weights, errors.sum())
        return (entropy + penalty * weights @ weights / 2) / len(x), slope / len(x)

    stop = {"maxiter": 1000, "ftol": 1e-14, "gtol": 1e-9}
    return minimize(loss, np.zeros(x.shape[1] + 1), method="L-BFGS-B", jac=True, options=stop).x


def held_out_logits(blocks: Sequence[Floats], fold: Ints, penalty: float) -> Doubles:
    """[rows, model or human]: the log-odds of "human", by a classifier fitted on the other folds.

    Each block is [rows, 2, features]. All get the same total variance, so that a text's length is
    not drowned by hundreds of coordinates.
    """
    features = np.concatenate(blocks, axis=2)
    widths = [block.shape[2] for block in blocks]
    logits = np.empty(features.shape[:2])
    for held in np.unique(fold):
        x = features[fold != held].reshape(-1, sum(widths)).astype(np.float64)
        mean, spread = x.mean(axis=0), x.std(axis=0)
        varies = spread > 1e-6 * np.abs(mean)
        scale = varies / np.where(varies, spread * np.repeat(np.sqrt(widths), widths), 1)
        x -= mean
        x *= scale
        solution = fit_logistic(x, np.tile([0.0, 1.0], len(x) // 2), penalty)
        logits[fold == held] = (features[fold == held] - mean) * scale @ solution[:-1]
        logits[fold == held] += solution[-1]
    return logits


class Adversarial(SetMetric):
    """A classifier's held-out accuracy at telling candidates from references, minus 0.5."""

    kind = "adversarial"
    optional: tuple[str, ...] = ("contexts",)
    range = (-0.5, 0.5)
    higher_is_better = False
    parts = ("accuracy", "loss")
    most_rows = 20_000

    def configure(self, options: Options) -> None:
        options.defaults.update(pinned.MINILM)
        self._reader = SentenceReader(options)
        self._folds = self.least_rows = options.integer("folds", 5, 2, 100)
        self._penalty = options.number("penalty", 1.0)
        self._seed = options.integer("seed", 0, 0)
        self._use_length = options.flag("use_length", True)
        if not options.flag("use_context", True):
            self.optional = ()
        options.finish()
        self._reader.prepare()

    def _hashes(self, keys: Sequence[Sequence[str]]) -> NDArray[np.uint16]:
        texts = (json.dumps([self._seed, *key]).encode() for key in keys)
        digests = b"".join(hashlib.sha256(text).digest()[: 2 * _HASH_WORDS] for text in texts)
        return np.frombuffer(digests, "<u2").reshape(-1, _HASH_WORDS)

    def _gather(self, rows: Rows) -> tuple[Floats, Flags]:
        count = len(rows)
        # One reference for each candidate keeps the classes balanced.
        humans = [next(filter(has_words, texts), "") for texts in rows.fields["references"]]
        given = rows.fields.get("contexts") if self.optional else None
        contexts = [" ".join(turns) for turns in given or [()] * count]
        texts = [*rows.candidates, *humans]
        read = self._reader.read([*texts, *contexts], [*range(count)] * 3, keep=False)
        vectors = read.vectors.reshape(3, count, self._reader.width)
        words = np.array([len(text.split()) for text in texts]).reshape(2, count)
        empty = read.empty.reshape(3, count)
        has_context = np.fromiter(map(has_words, contexts), bool, count)
        keys = self._hashes([(text,) for text in contexts]) * has_context[:, None]
        pairs = self._hashes(list(zip(rows.candidates, humans, strict=True)))
        records = np.hstack([keys, pairs, words.T, *vectors], dtype=np.float32)
        truncated = read.truncated.reshape(3, count).any(axis=0)
        return records, {"empty": empty[0] | empty[1], "truncated": truncated}

    def _deal(self, contexts: Floats) -> Ints:
        """The fold of each row, given their contexts' hashes in order. Zeros mean no context."""
        opens = np.r_[True, (contexts[1:] != contexts[:-1]).any(axis=1)]
        # A context that all rows have tells nothing, like none.
        opens |= ~contexts.any(axis=1) | (opens.sum() == 1)
        if opens.sum() < self._folds:
            raise SetTooSmall(
                f"{self.name} keeps the rows of one context in one fold, and there are "
                f"{opens.sum()} contexts for {self._folds} folds; give more, lower folds=, or "
                "give use_context=false"
            )
        return (opens.cumsum() - 1) % self._folds

    def _figures(self, totals: Floats) -> SetFigures:
        from scipy.special import expit

        # Sorting by the hashes shuffles the rows, in the same way whatever order they came in.
        order = np.lexsort(totals[:, : 2 * _HASH_WORDS].T[::-1])
        hashes, words, vectors = np.hsplit(totals[order], [2 * _HASH_WORDS, 2 * _HASH_WORDS + 2])
        texts, context = np.split(vectors.reshape(len(totals), 3, -1), [2], axis=1)
        blocks = [texts]
        if self._use_length:
            blocks.append(np.log1p(words)[..., None])
        if (context != context[0]).any():
            # The context is the same for both classes, so only its products with a text can help.
            products = _unit(texts) * _unit(context)
            blocks += [products, products.sum(axis=2, keepdims=True)]
        logits = held_out_logits(blocks, self._deal(hashes[:, :_HASH_WORDS]), self._penalty)
        margins = logits * [-1, 1]
        accuracy = float(np.where(abs(margins) < _TIE, 0.5, margins > 0).mean())
        parts = {"accuracy": accuracy, "loss": float(np.logaddexp(0, -margins).mean())}
        human = expit(logits[np.argsort(order)]).tolist()
        details = [{"candidate": model, "reference": person} for model, person in human]
        return SetFigures(accuracy - 0.5, parts, details)


def _unit(vectors: Floats) -> Floats:
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return np.divide(vectors, lengths, out=np.zeros_like(vectors), where=lengths > 0)
