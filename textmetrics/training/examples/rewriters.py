"""Public models that rewrite a sentence: a masked language model, and a translator."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch

from textmetrics.core.arrays import Doubles
from textmetrics.encoders.writers import load_writer

_BATCH = 16
_MOST_TOKENS = 256
_BEST_FILLS = 8


def _batches(texts: Sequence[str]) -> Iterator[list[int]]:
    """Indices of texts of about one length."""
    order = sorted(range(len(texts)), key=lambda index: len(texts[index]))
    return (order[start : start + _BATCH] for start in range(0, len(order), _BATCH))


class _Rewriter:
    def __init__(self, setting: str, name: str, kind: str, device: str) -> None:
        cure = f"name another as {setting}, or give {setting}=none"
        self._tokenizer, network = load_writer(name, kind, cure)
        self._network = network.to(device)

    def _encode(self, text: list[str], **more: Any) -> Any:
        limits = {"padding": True, "truncation": True, "max_length": _MOST_TOKENS}
        return self._tokenizer(text, return_tensors="pt", **limits, **more).to(self._network.device)


class Filler(_Rewriter):
    def __init__(self, name: str, device: str) -> None:
        super().__init__("filler", name, "MaskedLM", device)

    @torch.no_grad()
    def fill(
        self, sentences: Sequence[Sequence[str | None]], random: np.random.Generator
    ) -> list[list[str]]:
        """Words in place of each None, drawn evenly from the model's best, so that most differ."""
        tokenizer, mask = self._tokenizer, self._tokenizer.mask_token
        texts = [
            " ".join(mask if word is None else word.replace(mask, "") for word in words)
            for words in sentences
        ]
        filled: list[list[str]] = [[] for _ in texts]
        for batch in _batches(texts):
            inputs = self._encode([texts[index] for index in batch])
            logits = self._network(**inputs).logits[..., : len(tokenizer)]
            for index, ids, row in zip(batch, inputs["input_ids"], logits, strict=True):
                at_masks = row[ids == tokenizer.mask_token_id]
                at_masks[:, tokenizer.all_special_ids] = -torch.inf
                best = at_masks.topk(_BEST_FILLS).indices.tolist()
                pieces = (
                    tokenizer.decode([choices[random.integers(_BEST_FILLS)]]) for choices in best
                )
                # A gap past the token limit stays empty.
                words = (
                    word or next(pieces, "").strip().removeprefix("##") for word in sentences[index]
                )
                filled[index] = list(filter(None, words))
        return filled


class RoundTrip(_Rewriter):
    def __init__(self, name: str, device: str) -> None:
        super().__init__("translators", name, "Seq2SeqLM", device)

    @torch.no_grad()
    def translate(self, texts: Sequence[str]) -> list[str]:
        found: dict[int, str] = {}
        for batch in _batches(texts):
            inputs = self._encode([texts[index] for index in batch])
            longest = 2 * inputs["input_ids"].shape[1]
            ids = self._network.generate(
                **inputs, max_length=longest, min_length=0, num_beams=1, do_sample=False
            )
            decoded = self._tokenizer.batch_decode(ids, skip_special_tokens=True)
            found.update(zip(batch, decoded, strict=True))
        return [found[index] for index in range(len(texts))]

    @torch.no_grad()
    def likelihood(self, texts: Sequence[str], translations: Sequence[str]) -> Doubles:
        """The mean log-probability of each translation's tokens, given its text."""
        found = np.empty(len(texts))
        for batch in _batches(texts):
            targets = [translations[index] for index in batch]
            inputs = self._encode([texts[index] for index in batch], text_target=targets)
            labels = inputs["labels"]
            real = labels != self._tokenizer.pad_token_id
            logits = self._network(**inputs).logits
            losses = torch.nn.functional.cross_entropy(logits.mT, labels, reduction="none")
            found[batch] = (-(losses * real).sum(1) / real.sum(1).clamp(min=1)).cpu().numpy()
        return found
