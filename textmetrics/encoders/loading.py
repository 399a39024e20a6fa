"""Choosing how an encoder runs, and holding one copy of its weights for all who use it."""

from __future__ import annotations

import weakref
from collections.abc import Hashable

import numpy as np

from textmetrics.encoders.bert_weights import is_bert_family
from textmetrics.encoders.encoder import Encoder
from textmetrics.encoders.source import Model, VectorFile
from textmetrics.ngrams.layers import Floats

DTYPES = ("float32", "int8", "bfloat16", "float16")

_encoders: weakref.WeakValueDictionary[Hashable, Encoder] = weakref.WeakValueDictionary()
_tables: weakref.WeakValueDictionary[Hashable, Floats] = weakref.WeakValueDictionary()


def _build(model: Model, dtype: str, device: str) -> Encoder:
    packed = is_bert_family(model.config)
    if packed and device == "cpu" and dtype in ("float32", "int8"):
        from textmetrics.encoders.packed_encoder import NativeEncoder

        return NativeEncoder(model, dtype)

    from textmetrics.encoders.torch_encoder import TorchEncoder
    from textmetrics.encoders.torch_runtime import check_hardware
    from textmetrics.encoders.transformers_encoder import TransformersEncoder

    check_hardware(dtype, device)
    if packed:
        return TorchEncoder(model, dtype, device)
    return TransformersEncoder(model, dtype, device)


def load_encoder(model: Model, dtype: str, device: str) -> Encoder:
    device = "cpu" if device.startswith("cpu:") else device
    key = (model.identity, dtype, device)
    return _encoders.get(key) or _encoders.setdefault(key, _build(model, dtype, device))


def _input_embeddings(model: Model) -> Floats:
    name = "embeddings.word_embeddings.weight"
    if is_bert_family(model.config) and name in (tensors := model.tensors()):
        table = tensors[name]()
    else:
        from textmetrics.encoders.transformers_encoder import load_model

        table = load_model(model, "float32").get_input_embeddings().weight.numpy()
    if len(table) < model.tokenizer.size:
        raise model.unreadable("the weights", "the tokenizer has more pieces than the model")
    return table[: model.tokenizer.size]


def load_table(source: Model | VectorFile, unit: bool) -> Floats:
    """One vector per id: a file's own, or a model's input embeddings."""
    table = _tables.get((source.identity, unit))
    if table is None:
        table = source.table if isinstance(source, VectorFile) else _input_embeddings(source)
        if unit:
            lengths = np.sqrt(np.einsum("ij,ij->i", table, table))[:, None]
            table = np.divide(table, lengths, out=np.zeros_like(table), where=lengths > 0)
        _tables[source.identity, unit] = table
    return table
