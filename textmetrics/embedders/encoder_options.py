"""The options that every metric with a model takes: which model, where it runs, what it reads."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from textmetrics.core.caching import known_paths
from textmetrics.core.errors import InputError
from textmetrics.core.options import Options, as_integer
from textmetrics.core.threads import resolve_threads
from textmetrics.embedders.checkpoint import ENGLISH_CHECKPOINTS, Checkpoint
from textmetrics.encoders import pinned
from textmetrics.encoders.loading import DTYPES
from textmetrics.encoders.source import Model, Source, VectorFile, open_source
from textmetrics.encoders.states import batch_tokens_for
from textmetrics.encoders.tuned import fingerprint
from textmetrics.encoders.view import AGGREGATIONS, View
from textmetrics.text.tokenizers.literacy import Literacy

_RANGE = re.compile(r"(-?\d{1,4})\.\.(-?\d{1,4})")
_OTHER_MODELS = "give entities= and reader= with models for that language"
_CURES = {
    **dict.fromkeys(("entailment", "factcc"), "give lang=, which takes a multilingual model"),
    **dict.fromkeys(("apes", "summaqa"), _OTHER_MODELS),
    "factccx": "score with factcc and lang=, which takes a multilingual model",
    "perplexity": "give encoder= with a language model that knows it",
}


def speak_language(options: Options) -> None:
    """Under a foreign ``lang``, make a multilingual encoder the default."""
    if options.is_foreign:
        options.defaults.update(pinned.MULTILINGUAL.get(options.defaults.get("encoder", ""), {}))


def read_source(
    options: Options, key: str = "encoder", *, light: bool = False
) -> Model | VectorFile:
    """The model under ``encoder`` and ``revision``, or under ``KEY`` and ``KEY_revision``.

    A metric that takes the ``light`` tokenizer leaves the model's own unloaded.
    """
    at = "revision" if key == "encoder" else f"{key}_revision"
    if key in options.hashes and options.hashes[key] in known_paths:
        options.given.setdefault(key, known_paths[options.hashes[key]])
    options.require_for_hash(key)
    encoder = options.raw(key)
    if encoder != options.defaults.get(key):
        options.defaults.pop(at, None)
    revision = options.raw(at)
    source = open_source(encoder, None if revision is None else str(revision))
    options.given[key] = source.name
    if source.local:
        options.sign_hash(key, source.identity)
    else:
        options.sign(key, source.name)
        options.given[at] = options.sign(at, source.identity)
    if isinstance(source, Model) and not light and source.recased:
        # An earlier signature did not follow tokenizer_config.json, and is refused.
        options.correction(f"{key}_case", ["configured"], "configured", "as in tokenizer.json")
    return source


def trained_source(
    options: Options, checkpoint: Checkpoint, light: bool = False
) -> Model | VectorFile:
    """The encoder that the checkpoint belongs to. ``encoder=`` may name a copy of it."""
    trained = checkpoint.header["encoder"]
    options.defaults.update(encoder=trained["name"], revision=trained["revision"])
    source = read_source(options, light=light)
    if source.identity != trained["revision"] and fingerprint(source) != trained["fingerprint"]:
        raise InputError(
            f"{options.kind}: the checkpoint was trained with {trained['name']}, and {source.name} "
            "has other weights; give a copy of that one, or train with this encoder"
        )
    return source


def read_unknown(options: Options, source: Source, default: str, *, english: bool = False) -> str:
    """``unknown`` says what happens to text that the model cannot read.

    ``ignore`` scores it anyway, as other tools do. ``refuse`` refuses such a reference and fails
    such a candidate. ``spell`` also tells apart the unknown pieces of a text that is readable.
    """
    allowed = ("spell", "refuse", "ignore")[default != "spell" :]
    unknown = options.correction("unknown", allowed, default, "ignore")
    english = english or options.given.get("checkpoint") in ENGLISH_CHECKPOINTS
    if english or "checkpoint" in options.signed:
        cure = _CURES.get(options.kind, "train it on such text, with a multilingual --encoder")
    else:
        cure = _CURES.get(options.kind, "give lang=, or a multilingual encoder=")
    if unknown != "ignore":
        if english and options.is_foreign:
            raise InputError(f"{options.kind} knows only English with these settings; {cure}")
        name = options.given["checkpoint"] if "checkpoint" in options.signed else source.name
        options.literacy = Literacy(lambda: source.tokenizer.scripts, name, english, cure)
    return unknown


def _parse_layers(value: Any, depth: int) -> tuple[int, ...] | None:
    """A number, a list, ``"8,10"`` or ``"8..12"``; negative ones count from the top."""
    if isinstance(value, str) and (span := _RANGE.fullmatch(value)):
        ends = [_parse_layers(end, depth) for end in span.groups()]
        return tuple(range(ends[0][0], ends[1][0] + 1)) if ends[0] and ends[1] else None
    if not isinstance(value, list | tuple | range | np.ndarray):
        value = value.split(",") if isinstance(value, str) else [value]
    numbers = [as_integer(item) for item in value]
    layers = {n % (depth + 1) for n in numbers if n is not None and -depth - 1 <= n <= depth}
    return tuple(sorted(layers)) if len(layers) == len(numbers) else None


def read_view(options: Options, default: Sequence[int], depth: int, unit: bool) -> View:
    aggregation = options.choice("aggregation", AGGREGATIONS, "layer")
    if aggregation == "layer":
        default = default[-1:]
    elif len(default) == 1 and aggregation != "mean":
        # Over one layer these would change nothing, so they take the five that end there.
        default = range(max(0, default[0] - 4), default[0] + 1)
    value = options.raw("layers", list(default))
    if not (layers := _parse_layers(value, depth)):
        wanted = f"distinct layers from 0 (the embeddings) to {depth}, as in 3, -1, 2..4 or [2,4]"
        raise options.refuse("layers", value, wanted)
    if aggregation == "layer" and len(layers) > 1:
        raise options.refuse("layers", value, "one layer, or aggregation=mean to combine several")
    if len(layers) == layers[-1] - layers[0] + 1:
        options.sign("layers", f"{layers[0]}..{layers[-1]}" if len(layers) > 1 else layers[0])
    else:
        options.sign("layers", list(layers))
    return View(layers, aggregation, unit)


class Placement(NamedTuple):
    """How a model runs."""

    dtype: str
    device: str
    batch_tokens: int


def read_placement(options: Options, *, static: bool = False, logits: bool = False) -> Placement:
    """A model that gives ``logits`` for its whole vocabulary takes smaller batches."""
    dtype = options.choice("dtype", ["float32"] if static else DTYPES, "float32")
    device = options.device()
    if static:
        return Placement(dtype, device, 0)
    usual = batch_tokens_for(device, resolve_threads(options.threads))
    usual = (512 if device == "cpu" else 4096) if logits else usual
    return Placement(
        dtype, device, options.integer("batch_tokens", usual, 1, 1 << 20, signed=False)
    )


def read_overflow(options: Options, default: str = "window") -> str:
    return options.choice("overflow", ("window", "truncate", "error"), default)
