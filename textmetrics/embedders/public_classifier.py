"""A Hugging Face sequence classifier or regressor: from texts or pairs to logits."""

from __future__ import annotations

import copy
import os
import re
from typing import TYPE_CHECKING

import numpy as np

from textmetrics.core.arrays import Doubles
from textmetrics.core.errors import InputError
from textmetrics.core.options import Options
from textmetrics.embedders.checkpoint import FILE_NAME
from textmetrics.embedders.pair_reader import PairReader
from textmetrics.encoders.encoder import Encoder
from textmetrics.encoders.pairs import FramedPairs
from textmetrics.encoders.source import Model

if TYPE_CHECKING:
    from textmetrics.nn.classifier import Classifier

_HUB_NAME = re.compile(r"\w[\w.-]*/[\w.-]+")


def _is_public(checkpoint: object) -> bool:
    if not isinstance(checkpoint, str | os.PathLike):
        return False
    path = os.path.expanduser(checkpoint)
    if os.path.exists(path):
        return os.path.isfile(f"{path}/config.json") and not os.path.exists(f"{path}/{FILE_NAME}")
    is_name = isinstance(checkpoint, str) and not checkpoint.endswith(".safetensors")
    return is_name and bool(_HUB_NAME.fullmatch(path))


def asks_for_public(options: Options) -> bool:
    """Whether ``checkpoint=`` names a Hugging Face model, or ``encoder=`` comes without one.

    Either way the model is left under ``encoder``, where :class:`PublicClassifier` reads it.
    """
    if _is_public(checkpoint := options.given.get("checkpoint")):
        if "encoder" in options.given:
            raise InputError(
                f"{options.kind}: checkpoint={checkpoint} is a whole model; leave encoder out"
            )
        options.given["encoder"] = options.given.pop("checkpoint")
    named = {*options.given, *options.hashes}
    return "encoder" in named and "checkpoint" not in named


def labels_of(model: Model) -> list[str]:
    """The names of a model's outputs, in their order. Unnamed ones are ``LABEL_0`` and so on."""
    named = model.config.get("id2label") or {}
    count = len(named) or model.config.get("num_labels") or 2
    return [str(named.get(str(index), f"LABEL_{index}")) for index in range(count)]


def with_own_tokenizer(shared: Model) -> Model:
    """A copy that tokenises as transformers does, which is how a public head was trained."""
    model = copy.copy(shared)
    model.tokenizer = shared.tokenizer.without_leading_space()
    return model


class PublicClassifier(PairReader):
    """``logits(frame(first, second))`` is what transformers computes for those texts, stripped.

    The BERT family runs on the packed encoder. ``labels`` names the outputs; a regressor has one.
    """

    def _load(self, dtype: str, device: str) -> Encoder:
        from textmetrics.encoders.backends.transformers_classifier import (
            TransformersClassifier,
            not_a_classifier,
        )

        shared = self.model
        self.labels = labels_of(shared)
        saved_as = shared.config.get("architectures") or []
        if saved_as and not any("SequenceClassification" in name for name in saved_as):
            raise not_a_classifier(shared)
        self._head = (
            self._packed_head() if shared.architecture and shared.architecture.head else None
        )
        encoder = super()._load(dtype, device) if self._head else None
        self.model = with_own_tokenizer(shared)
        return encoder or TransformersClassifier(shared, dtype, device)

    def _packed_head(self) -> Classifier | None:
        from textmetrics.encoders.backends.transformers_classifier import load_classifier
        from textmetrics.nn.classifier import Classifier
        from textmetrics.nn.inference import building

        config = self.model.config
        if config.get("pooler_hidden_act", "gelu") != "gelu":
            return None
        width = config.get("hidden_size") or config.get("dim", 768)
        with building():
            head = Classifier(self.model, width, len(self.labels)).eval().requires_grad_(False)
        # Without this check, BERT's next-sentence head would pass for a classifier of two labels.
        if any(name.startswith("classifier.") for name in self.model.tensors()):
            return head if head.start_from(self.model) else None
        # In the older formats only transformers can read the head.
        state = load_classifier(self.model, "float32").state_dict()
        prefix = f"{config['model_type']}."
        tensors = {name.removeprefix(prefix): weight.numpy for name, weight in state.items()}
        return head if head.start_from(self.model, tensors) else None

    def logits(self, pairs: FramedPairs) -> Doubles:
        """[pairs, labels]."""
        from textmetrics.nn.inference import apply

        first = self.first(pairs)
        if self._head is None:
            return first.astype(np.float64)
        return apply(self._head, first, threads=self._threads)
