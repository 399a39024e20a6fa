"""Launches of csrc/graph/cuda/hop_attention.cu."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from textmetrics import _native
from textmetrics.core.cuda import Kernels
from textmetrics.core.devices import to_host

_REALS = ("h", "att_self", "att_neighbor", "weights")


def csr_on_device(kernels: Kernels, indptr: Any, indices: Any) -> tuple[Tensor, Tensor, bool]:
    """The two arrays as int64 on the device, and whether they have been checked."""
    given = (indptr, indices)
    if len(indptr) > 1 and all(isinstance(t, Tensor) and t.device == kernels.device for t in given):
        return indptr.long().contiguous(), indices.long().contiguous(), False
    both = np.concatenate([to_host(part) for part in given], dtype=np.int64, casting="unsafe")
    _native.graph.check_csr(both[: len(indptr)], both[len(indptr) :])
    uploaded = kernels.upload(both)
    return uploaded[: len(indptr)], uploaded[len(indptr) :], True


def _fields(reals: Sequence[Tensor], csr: Sequence[Tensor]) -> dict[str, Any]:
    nodes, heads, dim = reals[0].shape
    return {
        "nodes": nodes,
        "edges": csr[1].shape[0],
        "heads": heads,
        "dim": dim,
        "single": reals[0].dtype == torch.float32,
        "indptr": csr[0],
        "indices": csr[1],
        **{name: tensor.contiguous() for name, tensor in zip(_REALS, reals, strict=True)},
    }


def forward(
    kernels: Kernels, reals: Sequence[Tensor], csr: Sequence[Tensor], checked: bool
) -> tuple[Tensor, Tensor, Tensor]:
    """The result, the scores and the attention."""
    h, fields = reals[0], _fields(reals, csr)
    z, scores = h.new_empty(h.shape), h.new_empty((fields["nodes"], 2, fields["heads"]))
    attention = h.new_empty((fields["edges"], fields["heads"]))
    malformed = None if checked else h.new_empty((), dtype=torch.int32)
    outputs = {"z": z, "scores": scores, "attention": attention, "malformed": malformed}
    kernels.launch("hop_attention_forward", **fields, **outputs)
    if malformed is not None and malformed.item():
        _native.graph.check_csr(*map(to_host, csr))
        raise RuntimeError("the CSR matrix changed while hop attention was reading it")
    return z, scores, attention


def backward(
    kernels: Kernels,
    reals: Sequence[Tensor],
    csr: Sequence[Tensor],
    scores: Tensor,
    attention: Tensor,
    grad_z: Tensor,
) -> list[Tensor]:
    """The gradients of ``reals``. ``grad_z`` may be one row for all nodes."""
    fields = _fields(reals, csr)
    nodes, edges, heads, dim = (fields[name] for name in ("nodes", "edges", "heads", "dim"))
    grads = {f"grad_{name}": t.new_empty(t.shape) for name, t in zip(_REALS, reals, strict=True)}
    scratch = kernels.extension.hop_attention_scratch(nodes, edges, heads, dim)
    kernels.launch(
        "hop_attention_backward",
        scores=scores,
        attention=attention,
        grad_z=grad_z.contiguous(),
        grad_z_stride=heads * dim if grad_z.shape[0] > 1 else 0,
        scratch=scores.new_empty(scratch, dtype=torch.uint8),
        **fields,
        **grads,
    )
    return list(grads.values())


def self_check(kernels: Kernels) -> None:
    """Empty rows, repeats, and a row and a column that are longer than a warp."""
    rng = np.random.default_rng(0)
    lengths = np.r_[rng.integers(0, 6, 69), 80]
    indptr = np.r_[0, lengths.cumsum()]
    indices = rng.integers(0, 70, indptr[-1]) * (rng.random(indptr[-1]) < 0.7)
    csr = [kernels.upload(part) for part in (indptr, indices)]
    for dtype, tolerance in ((np.float32, 1e-4), (np.float64, 1e-11)):
        shapes = [(70, 2, 37), (70, 2, 37), (2, 37), (2, 37), indices.shape]
        grad_z, *reals = ((rng.standard_normal(shape) / 2).astype(dtype) for shape in shapes)
        inputs = (*reals[:3], indptr, indices, reals[3])
        expected = _native.graph.hop_attention_forward(inputs, 1)
        grads = _native.graph.hop_attention_backward(inputs, *expected[1:], grad_z, 1)
        tensors = [kernels.upload(real) for real in reals]
        z, *kept = forward(kernels, tensors, csr, checked=False)
        found = backward(kernels, tensors, csr, kept[0], kept[1], kernels.upload(grad_z))
        for one, other in zip([z, *found], [expected[0], *grads], strict=True):
            kernels.require_same("hop_attention", one, other, tolerance)
