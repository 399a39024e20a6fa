"""Choosing how an encoder runs, and holding one copy of its weights for all who use it."""

from __future__ import annotations

import numpy as np

from textmetrics.core.arrays import Floats
from textmetrics.core.caching import shared
from textmetrics.encoders.encoder import Encoder
from textmetrics.encoders.source import Model, VectorFile
from textmetrics.encoders.weights import PackedWeights

DTYPES = ("float32", "int8", "bfloat16", "float16")


def _build(model: Model, dtype: str, device: str) -> Encoder:
    packed = model.architecture is not None
    if packed and device == "cpu" and dtype in ("float32", "int8"):
        from textmetrics.encoders.backends.packed import NativeEncoder

        return NativeEncoder(model, dtype)

    from textmetrics.encoders.backends.torch_encoder import TorchEncoder
    from textmetrics.encoders.backends.torch_runtime import check_hardware
    from textmetrics.encoders.backends.transformers_encoder import TransformersEncoder

    check_hardware(dtype, device)
    if packed:
        return TorchEncoder(model, dtype, device)
    return TransformersEncoder(model, dtype, device)


def load_encoder(model: Model, dtype: str, device: str) -> Encoder:
    device = "cpu" if device.startswith("cpu:") else device
    return shared(("encoder", model.identity, dtype, device), lambda: _build(model, dtype, device))


def _input_embeddings(model: Model) -> Floats:
    if model.architecture:
        weights = PackedWeights(model)
        table = weights.tensor(weights.tables["word"])
    else:
        from textmetrics.encoders.pretrained import load_model

        table = load_model(model, "float32").get_input_embeddings().weight.numpy()
    if len(table) < model.tokenizer.size:
        raise model.unreadable("the weights", "the tokenizer has more pieces than the model")
    return table[: model.tokenizer.size]


def load_table(source: Model | VectorFile, unit: bool, spelled: bool = False) -> Floats:
    """One vector per id: a file's own, or a model's input embeddings; then the ``spelled`` ones."""
    return shared(("table", source.identity, unit, spelled), lambda: _table(source, unit, spelled))


def _table(source: Model | VectorFile, unit: bool, spelled: bool) -> Floats:
    table = source.table if isinstance(source, VectorFile) else _input_embeddings(source)
    lengths = np.sqrt(np.einsum("ij,ij->i", table, table))[:, None]
    if spelled:
        from textmetrics.text.tokenizers.spelling import spelled_vectors

        usual = np.median(lengths[lengths > 0]) if lengths.any() else np.float32(1)
        table = np.concatenate([table, spelled_vectors(table.shape[1]) * usual])
        lengths = np.r_[lengths, np.full((len(table) - len(lengths), 1), usual)]
    if not unit:
        return table
    out = table if spelled else np.zeros_like(table)
    return np.divide(table, lengths, out=out, where=lengths > 0)
