"""An encoder of the BERT family whose top layers learn."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from textmetrics._native import encoder as native
from textmetrics.core.arrays import Floats, Ints
from textmetrics.core.errors import InputError
from textmetrics.core.ragged import Ragged
from textmetrics.encoders.backends.torch_layer import Embeddings, Layer, Padding, holding
from textmetrics.encoders.loading import load_encoder
from textmetrics.encoders.pairs import FramedPairs
from textmetrics.encoders.source import Model
from textmetrics.encoders.states import layer_states
from textmetrics.encoders.weights import Affine, PackedWeights

# Such a CPU multiplies bfloat16 about four times as fast as float32; older PyTorch does not say.
_HAS_BFLOAT16 = hasattr(torch.cpu, "get_capabilities") and torch.cpu.get_capabilities().get(
    "avx512_bf16"
)


def _int8_product(linear: native.Linear, x: Tensor) -> Tensor:
    return torch.from_numpy(linear.apply(x.detach().numpy(), torch.get_num_threads()))


class _FrozenInt8(torch.autograd.Function):
    """A frozen weight needs no gradient, so both passes are plain products, and can be int8."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, onward: native.Linear, back: native.Linear) -> Tensor:
        ctx.back = back
        return _int8_product(onward, x)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return _int8_product(ctx.back, gradient), None, None


class _Adapted(nn.Module):
    """A frozen linear map plus a low-rank one that starts at zero (Hu et al., 2021)."""

    def __init__(self, pair: Affine, rank: int, int8: bool) -> None:
        super().__init__()
        weight, bias = pair
        self.down = nn.Parameter(torch.randn(rank, weight.shape[1]) / math.sqrt(weight.shape[1]))
        self.up = nn.Parameter(torch.zeros(len(weight), rank))
        self._kernels: tuple[native.Linear, ...] = ()
        if int8:
            back = native.Linear(weight.T, np.zeros(weight.shape[1]), True)
            self._kernels = native.Linear(weight, bias, True), back
        else:
            self.register_buffer("weight", torch.tensor(weight), persistent=False)
            self.register_buffer("bias", torch.tensor(bias), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        if self._kernels:
            frozen = _FrozenInt8.apply(x, *self._kernels)
        else:
            frozen = nn.functional.linear(x, self.weight, self.bias)  # type: ignore[arg-type]
        if self._kernels and _HAS_BFLOAT16:  # beside int8, it adds little rounding
            # PyTorch compiles a kernel for each shape, so keep the shapes few.
            rows = nn.functional.pad(x.bfloat16(), (0, 0, 0, -len(x) % 32))
            return frozen.add_((rows @ self.down.bfloat16().T @ self.up.bfloat16().T)[: len(x)])
        return frozen.addmm_(x @ self.down.T, self.up.T)


class Backbone(nn.Module):
    """The first ``depth`` layers of ``model`` (0: all), of which the top ``tuned_layers`` learn.

    With a ``rank`` they learn low-rank adapters; with 0, every weight, and the embeddings too if
    all layers learn. The frozen layers below run on the packed encoder, and what they give is
    kept for later passes, up to ``cache_bytes``.
    """

    def __init__(
        self,
        model: Model,
        *,
        depth: int,
        tuned_layers: int,
        rank: int,
        dropout: float = 0.0,
        dtype: str = "float32",
        device: str = "cpu",
        cache_bytes: int = 0,
    ) -> None:
        super().__init__()
        record = model.architecture
        # The frozen layers would hand on their vectors after the closing norm.
        if tuned_layers and (not record or record.closing_norm):
            raise InputError(
                f"the layers of {model.name} cannot be tuned; give an encoder of the BERT family "
                "(BERT, RoBERTa, DistilBERT, DeBERTa-v3, MPNet), or tuned_layers=0"
            )
        self._below = load_encoder(model, dtype, device)
        depth = min(depth or self._below.depth, self._below.depth)
        tuned_layers = min(tuned_layers, depth)
        self._frozen, self._device = depth - tuned_layers, device
        self._kept: dict[bytes, NDArray[np.float16]] = {}
        self._room = cache_bytes
        self.model, self.depth, self.width = model, depth, self._below.width
        self.layers = nn.ModuleList()
        self.embeddings: Embeddings | None = None
        if not tuned_layers:
            return

        def linear(pair: Affine) -> nn.Module:
            if rank:
                return _Adapted(pair, rank, dtype == "int8")
            return holding(nn.Linear(pair[0].shape[1], len(pair[0]), device="meta"), pair, device)

        weights = self._weights = PackedWeights(model)
        for index in range(self._frozen, depth):
            self.layers.append(Layer(weights, index, linear, device, dropout))
        if not self._frozen and not rank:
            self.embeddings = Embeddings(weights, device)
        self.dropout = nn.Dropout(dropout)

    def forward(self, ids: Ragged, rows: Ints | None = None) -> Tensor:
        """[tokens, width], or only the token ``rows``, which spares most of the last layer."""
        if self.embeddings is not None:
            hidden = self.dropout(self.embeddings(ids))
        else:
            hidden = torch.from_numpy(self._frozen_states(ids)).to(self._device)
        wanted = None if rows is None else torch.tensor(rows, device=self._device)
        if not self.layers:
            return hidden if wanted is None else hidden[wanted]
        padding = Padding.of(ids, self._device)
        for layer in self.layers[:-1]:
            hidden = layer(hidden, padding)
        return self.layers[-1](hidden, padding, wanted)

    def first(self, ids: FramedPairs) -> Tensor:
        """[pairs, width]: the vector of each first token."""
        return self(ids, ids.offsets[:-1])

    def _frozen_states(self, ids: Ragged) -> Floats:
        threads = torch.get_num_threads()
        keys = [item.tobytes() for item in ids]
        found = [self._kept.get(key) for key in keys]
        new = np.flatnonzero([states is None for states in found])
        some = ids.take(new)
        # Rounded whether kept or not, so that a resumed run computes the same.
        fresh = layer_states(self._below, some, self._frozen, threads).astype(np.float16)
        for index, states in zip(new.tolist(), Ragged(fresh, some.offsets), strict=True):
            found[index] = states
            if states.nbytes <= self._room:
                self._kept[keys[index]] = states
                self._room -= states.nbytes
        return np.concatenate(found, dtype=np.float32)  # type: ignore[arg-type]

    def _learning(self) -> dict[str, Tensor]:
        """Each weight that learns, or a view of it, by its name in :class:`TunedModel`."""
        found: dict[str, Tensor] = {}
        for index, layer in enumerate(self.layers, self._frozen):
            for field, group in self._weights.layer_names(index).items():
                part = getattr(layer, field)
                # Queries, keys and values are one map here, and three in the public model.
                for place, name in enumerate(group):
                    if isinstance(part, _Adapted):
                        found[f"{name}.weight.up"] = part.up.detach().chunk(len(group))[place]
                        found[f"{name}.weight.down"] = part.down.detach()
                    else:
                        for kind, weight in part.named_parameters():
                            found[f"{name}.{kind}"] = weight.detach().chunk(len(group))[place]
        if self.embeddings is not None:
            for kind, table in self.embeddings.tables.items():
                found[self._weights.tables[kind]] = table.detach()
            for kind, weight in self.embeddings.norm.named_parameters():
                found[f"{self._weights.embedding_norm}.{kind}"] = weight.detach()
        return found

    def changes(self) -> dict[str, Floats]:
        """What has been learnt."""
        return {name: weight.cpu().numpy().copy() for name, weight in self._learning().items()}

    def take_up(self, changes: Mapping[str, NDArray[Any]]) -> bool:
        """Go on from earlier :meth:`changes`, if they are of these layers and this rank."""
        own = self._learning()
        if {k: tuple(v.shape) for k, v in own.items()} != {k: v.shape for k, v in changes.items()}:
            return False
        for name, weight in own.items():
            weight.copy_(torch.tensor(changes[name]))
        return True
