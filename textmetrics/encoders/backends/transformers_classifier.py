"""A sequence classifier of any architecture, head and all, through transformers."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
import torch

from textmetrics.core.arrays import Floats, Ints
from textmetrics.core.errors import InputError
from textmetrics.core.ragged import Ragged, padded_runs
from textmetrics.encoders.backends.torch_runtime import check_hardware, torch_threads
from textmetrics.encoders.backends.transformers_encoder import run_in_int8
from textmetrics.encoders.encoder import Encoder
from textmetrics.encoders.pairs import FramedPairs
from textmetrics.encoders.pretrained import load_pretrained
from textmetrics.encoders.source import Model


def not_a_classifier(model: Model) -> InputError:
    return InputError(
        f"{model.name} has no trained classification head; give a model that was saved "
        "from AutoModelForSequenceClassification"
    )


def load_classifier(model: Model, dtype: str) -> Any:
    network, missing = load_pretrained("AutoModelForSequenceClassification", model, dtype)
    if missing:
        raise not_a_classifier(model)
    return network.eval().requires_grad_(False)


class TransformersClassifier(Encoder):
    """An encoder of one layer, which gives each token the logits of its text."""

    depth = 1

    def __init__(self, model: Model, dtype: str, device: str) -> None:
        check_hardware(dtype, device)
        self._network = load_classifier(model, "float32" if dtype == "int8" else dtype).to(device)
        self._device, self.width = device, self._network.config.num_labels
        if dtype == "int8":
            run_in_int8(self._network.base_model, model.name)

    def batches(self, lengths: Ints, budget: int) -> Iterator[slice]:
        """Texts of one length, since heads differ in how they tell padding from text."""
        # A decoder without a padding token refuses to take two texts at once.
        alone = getattr(self._network.config, "pad_token_id", None) is None
        return padded_runs(lengths, 1 if alone else budget, equal=True)

    def run(
        self, ids: Ragged, layers: Collection[int], threads: int
    ) -> Iterator[tuple[int, Floats]]:
        columns = {"input_ids": ids.values, "attention_mask": np.ones_like(ids.values)}
        if isinstance(ids, FramedPairs) and getattr(self._network.config, "type_vocab_size", 0) > 1:
            columns["token_type_ids"] = ids.segments
        with torch_threads(threads), torch.no_grad():
            inputs = {
                name: torch.tensor(column, device=self._device).long().view(len(ids), -1)
                for name, column in columns.items()
            }
            logits = self._network(**inputs).logits.float().cpu().numpy()
        yield 1, np.repeat(logits, ids.lengths, axis=0)
