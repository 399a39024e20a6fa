"""Any causal language model, through transformers: from token ids to their log-probabilities."""

from __future__ import annotations

import inspect

import numpy as np
import torch

from textmetrics.core.arrays import Doubles, Ints
from textmetrics.core.caching import shared
from textmetrics.core.errors import InputError
from textmetrics.core.ragged import Ragged, padded_runs
from textmetrics.encoders.backends.torch_runtime import check_hardware, torch_threads
from textmetrics.encoders.backends.transformers_encoder import run_in_int8
from textmetrics.encoders.pretrained import load_pretrained
from textmetrics.encoders.source import Model


class LanguageModel:
    """``start`` holds the ids that open a text, so that its first token is predicted too."""

    def __init__(self, model: Model, dtype: str, device: str) -> None:
        check_hardware(dtype, device)
        not_causal = InputError(
            f"{model.name} is not a causal language model; give one such as openai-community/gpt2"
        )
        if model.config.get("is_encoder_decoder"):
            raise not_causal
        stored = "float32" if dtype == "int8" else dtype
        network, missing = load_pretrained("AutoModelForCausalLM", model, stored)
        if missing:
            raise not_causal
        if network.get_input_embeddings().weight.shape[0] < model.tokenizer.size:
            raise model.unreadable("the weights", "the tokenizer has more pieces than the model")
        self._network, self._device = network.eval().requires_grad_(False).to(device), device
        self._skips_logits = "logits_to_keep" in inspect.signature(network.forward).parameters
        # BERT loads under this class too, and would see the token that it is to predict.
        with torch_threads(None):
            a, b = self._logits(np.array([[5, 6, 7], [5, 6, 8]]), 3)[:, :2].float()
        if (a - b).abs().max() > (1e-4 if stored == "float32" else 2e-2) * a.abs().max():
            raise not_causal
        if dtype == "int8":
            run_in_int8(network, model.name)

        config = network.config.get_text_config()
        marks = (getattr(config, f"{mark}_token_id", None) for mark in ("bos", "eos"))
        ids = [i for mark in marks if mark is not None for i in np.ravel(mark).tolist()]
        known = [i for i in ids if 0 <= i < model.tokenizer.size]
        self.start = model.tokenizer.prefix or tuple(known[:1])
        if not self.start:
            raise InputError(f"{model.name} names no start token; set bos_token_id in its config")

    def _logits(self, ids: Ints, last: int) -> torch.Tensor:
        """Of the ``last`` positions. Padding comes after a text, which a causal model can't see."""
        tensor = torch.from_numpy(ids).to(self._device)
        fewer = {"logits_to_keep": last} if self._skips_logits else {}
        mask = torch.ones_like(tensor)
        output = self._network(input_ids=tensor, attention_mask=mask, use_cache=False, **fewer)
        return output.logits[:, -last:]

    def log_probabilities(
        self, windows: Ragged, given: Ints, batch_tokens: int, threads: int
    ) -> Doubles:
        """For each window, Σ ln p of the tokens that follow its first ``given`` (one or more)."""
        lengths, sums = windows.lengths, np.empty(len(windows))
        order = np.lexsort((given, -lengths))
        for run in padded_runs(lengths[order], batch_tokens):
            batch = order[run]
            ids, longest = windows.take(batch).padded()[0], int(lengths[batch[0]])
            first = int(given[batch].min())
            with torch_threads(threads), torch.no_grad():
                logits = self._logits(ids[:, :-1], longest - first)
                for row, window in enumerate(batch):
                    own = logits[row, given[window] - first : lengths[window] - first].float()
                    targets = torch.from_numpy(ids[row, given[window] : lengths[window], None])
                    chosen = own.log_softmax(-1).gather(1, targets.to(self._device))
                    sums[window] = chosen.cpu().double().sum()
        return sums

    def sample(
        self, prompts: list[list[int]], count: int, top_k: int, seed: int, threads: int
    ) -> list[list[int]]:
        """Up to ``count`` ids after each prompt, each drawn from the ``top_k`` likeliest."""
        rows, pad = [[*self.start, *prompt] for prompt in prompts], self.start[0]
        longest = max(map(len, rows))
        ids = torch.tensor([[pad] * (longest - len(row)) + row for row in rows])
        real = torch.tensor([[0] * (longest - len(row)) + [1] * len(row) for row in rows])
        plain = {"do_sample": True, "top_k": top_k, "top_p": 1.0, "temperature": 1.0}
        with torch_threads(threads), torch.random.fork_rng([]):
            torch.manual_seed(seed)
            written = self._network.generate(
                ids.to(self._device),
                attention_mask=real.to(self._device),
                max_new_tokens=count,
                pad_token_id=pad,
                **plain,
            )
        return written[:, longest:].tolist()


def load_language_model(model: Model, dtype: str, device: str) -> LanguageModel:
    key = ("language model", model.identity, dtype, device)
    return shared(key, lambda: LanguageModel(model, dtype, device))
