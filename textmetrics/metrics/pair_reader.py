"""A learned metric's way from texts to its encoder's top layer, and the options that set it."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from textmetrics.core.errors import InputError, RowError
from textmetrics.core.ragged import Ragged, first_places
from textmetrics.core.threads import resolve_threads
from textmetrics.encoders.encoder import Encoder
from textmetrics.encoders.loading import DTYPES, load_encoder
from textmetrics.encoders.pairs import Cut, Pairs, frame_pairs
from textmetrics.encoders.source import Model, VectorFile
from textmetrics.encoders.states import batch_tokens_for, layer_states
from textmetrics.encoders.tuned import TunedModel, fingerprint
from textmetrics.metrics.checkpoint import Checkpoint
from textmetrics.metrics.options import Options, as_integer
from textmetrics.metrics.reader import read_source
from textmetrics.ngrams.layers import Floats


def trained_source(options: Options, checkpoint: Checkpoint) -> Model | VectorFile:
    """The encoder that the checkpoint belongs to. ``encoder=`` may name a copy of it."""
    trained = checkpoint.header["encoder"]
    options.defaults.update(encoder=trained["name"], revision=trained["revision"])
    source = read_source(options)
    if source.identity != trained["revision"] and fingerprint(source) != trained["fingerprint"]:
        raise InputError(
            f"{options.kind}: the checkpoint was trained with {trained['name']}, and {source.name} "
            "has other weights; give a copy of that one, or train with this encoder"
        )
    return source


class PairReader:
    """Reads ``encoder``, ``revision``, ``dtype``, ``device``, ``max_tokens`` and ``overflow``.

    With a checkpoint, the encoder is the one that it tuned. Without, it is a public model, whose
    default is in ``options.defaults``.
    """

    _option = "encoder"

    def __init__(self, options: Options, checkpoint: Checkpoint | None = None) -> None:
        key = self._option
        source = trained_source(options, checkpoint) if checkpoint else read_source(options, key)
        if not isinstance(source, Model):
            raise options.refuse(key, source.name, "a transformer, not word vectors")
        changes = checkpoint.part("encoder") if checkpoint else {}
        settings = checkpoint.settings if checkpoint else {}
        self.source = source
        self.model = TunedModel(source, changes) if changes else source
        dtype, device = options.choice("dtype", DTYPES, "float32"), options.raw("device", "cpu")
        self._encoder = self._load(dtype, str(device))
        self.width, self._depth = self._encoder.width, settings.get("depth") or self._encoder.depth
        self._threads = as_integer(options.raw("threads"))
        usual = batch_tokens_for(str(device), resolve_threads(self._threads))
        self._batch_tokens = options.integer("batch_tokens", usual, 1, 1 << 20, signed=False)
        trained = min(settings.get("max_tokens", source.max_tokens), source.max_tokens)
        self._read_limits(options, trained)
        # Now, while the files still hold what the signature says.
        self._encoder.prepare(self._depth)

    def _read_limits(self, options: Options, usual: int) -> None:
        self.max_tokens = options.integer("max_tokens", usual, 8, self.model.max_tokens)
        self._overflow = options.choice("overflow", ("truncate", "error"), "truncate")

    def _load(self, dtype: str, device: str) -> Encoder:
        return load_encoder(self.model, dtype, device)

    def frame(
        self,
        first: Sequence[str],
        second: Sequence[str] | None = None,
        *,
        rows: Sequence[int] | None = None,
        cut: Cut = "longest",
    ) -> Pairs:
        """See :func:`frame_pairs`. ``rows[i]`` is the row to blame for pair i; by default, i."""
        pairs = frame_pairs(self.model, first, second, max_tokens=self.max_tokens, cut=cut)
        if self._overflow == "error" and pairs.truncated.any():
            index = int(pairs.truncated.argmax())
            raise RowError(
                index if rows is None else int(rows[index]),
                f"the text has more than {self.max_tokens} tokens, the limit under "
                "overflow=error; shorten it, or give overflow=truncate",
            )
        return pairs

    def states(self, ids: Ragged, rows: NDArray[np.int64] | None = None) -> Floats:
        """[tokens, width], or only the distinct token ``rows``."""
        threads, budget = resolve_threads(self._threads), self._batch_tokens
        states = layer_states(
            self._encoder, ids, self._depth, threads, rows=rows, batch_tokens=budget
        )
        if not np.isfinite(states.sum()):
            raise InputError(
                f"the encoder {self.model.name} gave vectors that are not finite; "
                "give dtype=float32, or check its weights"
            )
        return states

    def first(self, pairs: Pairs) -> Floats:
        """[pairs, width]: the vector of each first token. Equal pairs are encoded once."""
        distinct, place = first_places(ids.tobytes() for ids in pairs)
        some = pairs.take(distinct)
        return self.states(some, some.offsets[:-1])[place]
