"""One vector for a whole text, pooled from the token vectors of a frozen encoder."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from textmetrics.core.arrays import Doubles, Floats, Ints, Mask
from textmetrics.core.devices import is_tensor, to_host
from textmetrics.core.options import Options
from textmetrics.core.ragged import Ragged, first_places, runs_within
from textmetrics.core.threads import resolve_threads
from textmetrics.embedders.checkpoint import Checkpoint
from textmetrics.embedders.encoder_options import trained_source
from textmetrics.embedders.reader import Embedded, Reader, read_together
from textmetrics.encoders.sentence_modules import SentenceModules, has_modules
from textmetrics.encoders.source import Model
from textmetrics.encoders.view import Vectors
from textmetrics.ngrams.aggregate import aggregate
from textmetrics.ngrams.spans import WHOLE_TEXT, ngram_spans
from textmetrics.text.segments import has_words

Pooling = Literal["mean", "max", "max_min", "first"]
POOLINGS: tuple[str, ...] = get_args(Pooling)
LONGEST_TEXT = 131_072
_CHUNK_BYTES = 24 << 20
_LONGEST_TOKEN = 32  # in characters, on average over a text
# What a trained head depends on, so that a checkpoint fixes it.
_TRAINED = ("static", "aggregation", "layers", "pooling")


def pool(vectors: Vectors, rows: Ragged, pooling: str) -> Vectors:
    """A vector for each text, whose tokens have ``vectors[rows[i]]``; zeros if it has none."""
    if is_tensor(vectors):
        return _pool_on_device(vectors, rows, pooling)
    filled, spans = rows.lengths > 0, ngram_spans(rows.offsets, WHOLE_TEXT)
    pooled = np.zeros((len(rows), vectors.shape[1] * (1 + (pooling == "max_min"))), np.float32)
    if not filled.any():
        return pooled
    starts = spans.values[:, 0]
    if pooling == "first":
        pooled[filled] = vectors[rows.values[starts]]
    elif pooling == "mean":
        weights = np.ones(len(rows.values))
        pooled[filled] = aggregate(vectors, rows, weights, spans, "mean")[0].values
    else:
        tokens = vectors[rows.values]
        ends = (np.maximum, np.minimum) if pooling == "max_min" else (np.maximum,)
        pooled[filled] = np.hstack([end.reduceat(tokens, starts) for end in ends])
    return pooled


def _pool_on_device(vectors: Vectors, rows: Ragged, pooling: str) -> Vectors:
    import torch

    def upload(index: Ints) -> torch.Tensor:
        return torch.tensor(index, dtype=torch.int64, device=vectors.device)

    pooled, filled = vectors.new_zeros(len(rows), vectors.shape[1]), np.flatnonzero(rows.lengths)
    if pooling == "first":
        pooled[upload(filled)] = vectors[upload(rows.values[rows.offsets[filled]])]
    elif pooling == "mean":
        spans, weights = ngram_spans(rows.offsets, WHOLE_TEXT), np.ones(len(rows.values))
        pooled[upload(filled)] = aggregate(vectors, rows, weights, spans, "mean")[0].values
    else:
        tokens = vectors[upload(rows.values)]
        owners = upload(np.arange(len(rows)).repeat(rows.lengths))[:, None].expand_as(tokens)
        ends = ("amax", "amin") if pooling == "max_min" else ("amax",)
        parts = [pooled.scatter_reduce(0, owners, tokens, end, include_self=False) for end in ends]
        pooled = torch.cat(parts, dim=1)
    return pooled


class Pooler:
    """Reads ``pooling``, and under ``own``, which is a sentence encoder's default, ``prompt``."""

    def __init__(
        self, options: Options, reader: Reader, allowed: Sequence[str], usual: str
    ) -> None:
        model, self.modules = reader.source, None
        owns = not reader.static and "pooling" not in options.defaults and has_modules(model)
        self.name = options.choice("pooling", [*allowed, *["own"] * owns], "own" if owns else usual)
        self.width = reader.width * (1 + (self.name == "max_min"))
        if self.name in ("own", "first") and not reader.static:
            reader.view = dataclasses.replace(reader.view, whole_frame=True)
        if self.name == "own" and isinstance(model, Model):
            if not isinstance(prompt := options.raw("prompt"), str | None):
                raise options.refuse("prompt", prompt, "the name of a prompt, or a text")
            self.modules = SentenceModules(model, reader.width, prompt)
            self.width, reader.spell = self.modules.width, self.modules.spell
            options.sign("prompt", self.modules.prompt)
            if model.local:  # its hash covers no subfolder
                options.sign_hash("modules", self.modules.digest)
                options.raw("modules")

    def __call__(self, vectors: Vectors, rows: Ragged) -> Vectors:
        if self.modules is None:
            return pool(vectors, rows, self.name)
        pooled = self.modules.pool(to_host(vectors), rows)
        return vectors.new_tensor(pooled) if is_tensor(vectors) else pooled


def cosines(left: Floats, right: Floats) -> Doubles:
    """The cosine of each row of ``left`` and that row of ``right``; 0 if either is zero."""
    a, b = left.astype(np.float64), right.astype(np.float64)
    lengths = np.sqrt((a * a).sum(axis=1) * (b * b).sum(axis=1))
    return ((a * b).sum(axis=1) / np.where(lengths > 0, lengths, 1)).clip(-1, 1)


@dataclass(frozen=True)
class SentenceVectors:
    """A row per text. One that is ``empty`` has a vector of zeros, as when no word is known."""

    vectors: Floats
    empty: Mask
    truncated: Mask

    def take(self, texts: Ints | slice) -> SentenceVectors:
        return SentenceVectors(self.vectors[texts], self.empty[texts], self.truncated[texts])


class SentenceReader:
    """Reads ``pooling`` and the options of :class:`Reader`; the top layer is the default.

    A transformer's frame, such as [CLS] and [SEP], is pooled too, as in sentence-transformers.
    Put the defaults into ``options.defaults`` first, or give a checkpoint whose recipe used
    ``training.frozen.sentence_reader``. Call ``prepare`` once all other options are read.
    """

    def __init__(self, options: Options, checkpoint: Checkpoint | None = None) -> None:
        trained = checkpoint.header["vectors"] if checkpoint else {}
        if checkpoint:
            trained_source(options, checkpoint)
            options.defaults.update(trained)
        self._reader = Reader(
            options,
            lambda _, depth: [depth],
            unit=False,
            longest=LONGEST_TEXT,
            takes_tensors=True,
            pools=True,
        )
        self.tokenizer, self.prepare = self._reader.tokenizer, self._reader.prepare
        self._pool = Pooler(options, self._reader, POOLINGS, "mean")
        self.width = self._pool.width
        self._threads = options.threads
        kept = (*_TRAINED, "max_tokens", "overflow")
        self.settings = {key: options.signed[key] for key in kept if key in options.signed}
        for key in _TRAINED:
            if key in trained and self.settings.get(key) != trained[key]:
                wanted = f"{trained[key]}, as the checkpoint was trained, or train another"
                raise options.refuse(key, options.raw(key), wanted)

    def read(
        self, texts: Sequence[str], rows: Sequence[int] | None = None, *, keep: bool = True
    ) -> SentenceVectors:
        """Encode each distinct text once, a bounded number of tokens at a time.

        ``rows[i]`` is the row to blame for ``texts[i]``; by default, i. ``keep`` caches the texts
        between calls, which pays for references and contexts, and not for candidates.
        """
        firsts, place = first_places(texts)
        blamed = firsts if rows is None else np.asarray(rows, np.int64)[firsts]
        vectors = np.empty((len(firsts), self.width), np.float32)
        empty, truncated = np.empty(len(firsts), bool), np.empty(len(firsts), bool)
        for run, embedded in self._embed([texts[at] for at in firsts], blamed, keep):
            ids = embedded.ids
            frame = self.tokenizer.is_frame(ids)
            own = ~(frame | self.tokenizer.lacks_vector(ids))
            worded = np.fromiter(map(has_words, embedded.texts), bool, len(ids))
            worded &= Ragged(own, ids.offsets).sums() > 0
            # A static frame would add the same vectors to every text.
            pooled = (own if self._reader.static else own | frame) & worded.repeat(ids.lengths)
            tokens = Ragged(embedded.rows, ids.offsets).select(pooled)
            vectors[run] = to_host(self._pool(embedded.vectors, tokens))
            empty[run], truncated[run] = ~vectors[run].any(axis=1), embedded.truncated
        return SentenceVectors(vectors, empty, truncated).take(place)

    def ids(self, texts: Sequence[str]) -> Ragged:
        """The tokens of texts that ``read`` has taken, without the frame."""
        ids = self.tokenizer.tokenize(texts, self._reader.max_tokens)[0]
        return ids.select(~self.tokenizer.is_frame(ids))

    def endings(self, texts: Sequence[str]) -> tuple[list[str], Mask]:
        """The texts, with the start cut off those that ``read`` would truncate; and which."""
        tokenizer, limit, kept = self.tokenizer, self._reader.max_tokens, list(texts)
        if self.settings["overflow"] != "truncate":
            return kept, np.zeros(len(kept), bool)
        cut = tokenizer.tokenize(kept, limit)[1]
        room = limit - len(tokenizer.prefix) - len(tokenizer.suffix)
        for index in np.flatnonzero(cut).tolist():
            end = kept[index].rstrip()[-_LONGEST_TOKEN * room :]
            spans = tokenizer.spans(end, len(end))[-room:]
            kept[index] = end[spans[0, 0] :] if len(spans) else end
        return kept, cut

    def _embed(self, texts: list[str], rows: Ints, keep: bool) -> Iterator[tuple[slice, Embedded]]:
        reader, threads = self._reader, resolve_threads(self._threads)
        # In characters: about four make a token, and a number has four bytes.
        sizes = np.fromiter(map(len, texts), np.int64, len(texts)).clip(max=4 * reader.max_tokens)
        for run in runs_within(sizes + 16, _CHUNK_BYTES // reader.width):
            some, blamed = texts[run], rows[run].tolist()
            yield (
                run,
                read_together([reader], [some], [blamed], 0 if keep else len(some), threads)[0],
            )
