"""The linear layers that public models have on top of their encoders."""

from __future__ import annotations

from textmetrics.encoders.bert_weights import Pair, is_bert_family
from textmetrics.encoders.source import Model, VectorFile

_TANH_POOLERS = ("bert", "roberta", "xlm-roberta", "camembert")


def read_head(model: Model, name: str, auto_class: str) -> Pair | None:
    """The layer ``name``, if it was trained and is all that ``auto_class`` adds to the encoder."""
    if is_bert_family(model.config) and (stored := model.stored_tensors()) is not None:
        found = f"{name}.weight" in stored and f"{name}.bias" in stored
        return (stored[f"{name}.weight"](), stored[f"{name}.bias"]()) if found else None
    from textmetrics.encoders.transformers_encoder import load_pretrained

    network, missing = load_pretrained(auto_class, model, "float32")
    wanted, state = [f"{name}.weight", f"{name}.bias"], network.state_dict()
    bare = network.base_model is network
    added = {key for key in state if not bare and not key.startswith(network.base_model_prefix)}
    if added - {*wanted} or any(key in missing or key not in state for key in wanted):
        return None
    return state[wanted[0]].numpy(), state[wanted[1]].numpy()


def read_pooler(source: Model | VectorFile) -> Pair | None:
    """BERT's layer between the first token and a tanh."""
    if not isinstance(source, Model) or source.config.get("model_type") not in _TANH_POOLERS:
        return None
    return read_head(source, "pooler.dense", "AutoModel")
