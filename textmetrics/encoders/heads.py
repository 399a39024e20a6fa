"""The linear layers that public models have on top of their encoders."""

from __future__ import annotations

from textmetrics.encoders.source import Model, VectorFile
from textmetrics.encoders.weights import Affine


def read_head(model: Model, name: str, auto_class: str) -> Affine | None:
    """The layer ``name``, if it was trained and is all that ``auto_class`` adds to the encoder."""
    if (
        model.architecture
        and model.architecture.head
        and (stored := model.stored_tensors()) is not None
    ):
        found = f"{name}.weight" in stored and f"{name}.bias" in stored
        return (stored[f"{name}.weight"](), stored[f"{name}.bias"]()) if found else None
    from textmetrics.encoders.pretrained import load_pretrained

    network, missing = load_pretrained(auto_class, model, "float32")
    wanted, state = [f"{name}.weight", f"{name}.bias"], network.state_dict()
    bare = network.base_model is network
    added = {key for key in state if not bare and not key.startswith(network.base_model_prefix)}
    if added - {*wanted} or any(key in missing or key not in state for key in wanted):
        return None
    return state[wanted[0]].numpy(), state[wanted[1]].numpy()


def read_pooler(source: Model | VectorFile) -> Affine | None:
    """BERT's layer between the first token and a tanh."""
    if isinstance(source, Model) and source.family and source.family.pooler:
        return read_head(source, source.family.pooler, "AutoModel")
    return None
