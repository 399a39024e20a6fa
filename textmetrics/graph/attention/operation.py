"""Attention whose logits are scaled by edge weights (Huang et al., 2020)."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from textmetrics import _native
from textmetrics.core.devices import is_tensor
from textmetrics.core.errors import InputError
from textmetrics.core.threads import resolve_threads
from textmetrics.graph.arguments import host_csr


def hop_attention(
    h: Any,
    att_self: Any,
    att_neighbor: Any,
    indptr: Any,
    indices: Any,
    weights: Any,
    *,
    threads: int | None = None,
) -> Any:
    """Per head, z_i = sum_j a_ij h_j, where a_i is the softmax over i's neighbours j of
    ``weights_ij * LeakyReLU_0.2(att_self . h_i + att_neighbor . h_j)``.

    ``h`` and the result are [nodes, heads, dim]; ``att_self`` and ``att_neighbor`` are
    [heads, dim]. Row i of the CSR matrix (``indptr``, ``indices``, ``weights``) lists the nodes
    that i attends to; a batch of graphs is one block-diagonal matrix. No self-loops are added, and
    an empty row gives zeros. A weight scales the logit, so 0 does not remove an edge: it gives it
    the logit 0.

    NumPy in gives NumPy out. Tensors give a tensor on their device, with gradients for ``h``, both
    attention vectors and ``weights``. The result does not depend on ``threads``.
    """
    return _attend(h, att_self, att_neighbor, indptr, indices, weights, threads)[0]


def hop_attention_weights(
    h: Any,
    att_self: Any,
    att_neighbor: Any,
    indptr: Any,
    indices: Any,
    weights: Any,
    *,
    threads: int | None = None,
) -> Any:
    """The a_ij of :func:`hop_attention` as [edges, heads], for display: it has no gradient."""
    return _attend(h, att_self, att_neighbor, indptr, indices, weights, threads)[1]


def _array(value: Any, name: str, kinds: str) -> NDArray[Any]:
    wanted = "integers" if kinds == "iu" else "real numbers"
    try:
        array = np.asarray(value.detach().cpu() if is_tensor(value) else value)
    except (ValueError, TypeError) as error:
        raise InputError(f"{name} is not an array of {wanted} ({error}); give one") from error
    if array.size and array.dtype.kind not in kinds:
        raise InputError(f"{name} holds {array.dtype}; give {wanted}")
    return array


def _index(value: Any, name: str) -> Any:
    """An int64 array, or a tensor of integers."""
    if (
        is_tensor(value)
        and not value.is_floating_point()
        and value.element_size() in (4, 8)
        and not value.is_complex()
    ):
        return value
    # Copied, since the backward pass relies on it and autograd cannot see it change.
    return _array(value, name, "iu").astype(np.int64)


def _check_shapes(*arrays: Any) -> None:
    h, att_self, att_neighbor, indptr, indices, weights = (tuple(a.shape) for a in arrays)
    if len(h) != 3 or 0 in h[1:]:
        raise InputError(f"h has the shape {h}; give [nodes, heads, dim], with a head and a dim")
    if len(indices) != 1:
        raise InputError(f"indices has the shape {indices}; give the flat indices of a CSR matrix")
    for name, shape, wanted, meaning in (
        ("att_self", att_self, h[1:], "[heads, dim]"),
        ("att_neighbor", att_neighbor, h[1:], "[heads, dim]"),
        ("indptr", indptr, (h[0] + 1,), "one more than the nodes"),
        ("weights", weights, indices, "one per index"),
    ):
        if shape != wanted:
            raise InputError(f"{name} has the shape {shape}; give {wanted}, {meaning}")


def _attend(
    h: Any, att_self: Any, att_neighbor: Any, indptr: Any, indices: Any, weights: Any, threads: Any
) -> tuple[Any, Any]:
    if threads is not None and not (type(threads) is int and threads > 0):
        threads = resolve_threads(threads)
    indptr, indices = _index(indptr, "indptr"), _index(indices, "indices")
    named = {"h": h, "att_self": att_self, "att_neighbor": att_neighbor, "weights": weights}
    reals = [v if is_tensor(v) else _array(v, name, "fiu") for name, v in named.items()]
    _check_shapes(*reals[:3], indptr, indices, reals[3])
    if any(map(is_tensor, reals)):
        from textmetrics.graph.attention.tensors import attend

        return attend(reals, indptr, indices, threads)
    dtype = np.float32 if reals[0].dtype in (np.float16, np.float32) else np.float64
    *dense, weights = (np.ascontiguousarray(value, dtype) for value in reals)
    z, _, attention = _native.graph.hop_attention_forward(
        (*dense, *host_csr(indptr, indices), weights), resolve_threads(threads)
    )
    return z, attention
