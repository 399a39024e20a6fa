"""Hop attention on tensors: the kernels as PyTorch operators, and a version for other devices."""

from functools import cache
from typing import Any

import torch
from torch import Tensor

from textmetrics import _native
from textmetrics.core.cuda import kernels_for
from textmetrics.core.errors import InputError
from textmetrics.core.operators import define, one_by_one
from textmetrics.core.threads import resolve_threads
from textmetrics.graph.arguments import host_csr
from textmetrics.graph.attention import cuda


@cache
def _torch_scatter() -> Any:
    try:
        import torch_scatter
    except (ImportError, OSError, RuntimeError):
        # It is absent, or was compiled for another PyTorch.
        return None
    return torch_scatter


def unfused(
    h: Tensor,
    att_self: Tensor,
    att_neighbor: Tensor,
    weights: Tensor,
    indptr: Any,
    indices: Any,
    scatter: Any = None,
) -> tuple[Tensor, Tensor]:
    """The result and the attention, from PyTorch operations or the module ``torch_scatter``."""
    offsets, columns = (torch.as_tensor(index, device=h.device) for index in (indptr, indices))
    rows = torch.repeat_interleave(offsets.diff(), output_size=len(columns))

    def per_row(values: Tensor, reduce: str) -> Tensor:
        if scatter is not None:
            return scatter.segment_csr(values, offsets, reduce=reduce)
        out = values.new_zeros(len(h), *values.shape[1:])
        if reduce == "sum":
            return out.index_add(0, rows, values)
        places = rows[:, None].expand_as(values)
        return out.scatter_reduce(0, places, values, "amax", include_self=False)

    sums = (h * att_self).sum(-1)[rows] + (h * att_neighbor).sum(-1)[columns]
    logits = weights[:, None] * torch.nn.functional.leaky_relu(sums, _native.SLOPE)
    powers = (logits - per_row(logits.detach(), "max")[rows]).exp()
    attention = powers / per_row(powers, "sum")[rows]
    return per_row(attention[..., None] * h[columns], "sum"), attention.detach()


def _buffers(inputs: tuple[Tensor, ...]) -> tuple[Any, ...]:
    *dense, weights, indptr, indices = (t.contiguous().numpy(force=True) for t in inputs[:6])
    return (*dense, indptr, indices, weights)


def _forward(*inputs: Any) -> tuple[Tensor, ...]:
    """The result, each node's two scores, and the attention."""
    h, reals, (indptr, indices, threads) = inputs[0], inputs[:4], inputs[4:]
    if kernels := kernels_for(h.device):
        kernels.check_once(cuda.self_check)
        *csr, checked = cuda.csr_on_device(kernels, indptr, indices)
        return cuda.forward(kernels, reals, csr, checked)
    found = _native.graph.hop_attention_forward(_buffers(inputs), resolve_threads(threads))
    return tuple(torch.from_numpy(part).to(h.device) for part in found)


def _fake_forward(h: Tensor, *others: Any) -> tuple[Tensor, ...]:
    nodes, heads, _ = h.shape
    return (
        h.new_empty(h.shape),
        h.new_empty(nodes, 2, heads),
        h.new_empty(others[2].shape[0], heads),
    )


def _gradients(*inputs: Any) -> tuple[Tensor, ...]:
    h, (threads, scores, attention, grad_z) = inputs[0], inputs[6:]
    # A sum or mean over nodes hands back one row, which need not be copied out.
    grad_z = grad_z[:1] if grad_z.stride(0) == 0 else grad_z
    if kernels := kernels_for(h.device):
        *csr, _ = cuda.csr_on_device(kernels, *inputs[4:6])
        return tuple(
            cuda.backward(
                kernels, inputs[:4], csr, scores.contiguous(), attention.contiguous(), grad_z
            )
        )
    scores, attention, grad_z = (
        t.contiguous().numpy(force=True) for t in (scores, attention, grad_z)
    )
    found = _native.graph.hop_attention_backward(
        _buffers(inputs), scores, attention, grad_z, resolve_threads(threads)
    )
    return tuple(torch.from_numpy(part).to(h.device) for part in found)


def _keep(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
    ctx.save_for_backward(*inputs[:6], *output[1:])
    ctx.threads = inputs[6]
    ctx.mark_non_differentiable(*output[1:])
    ctx.set_materialize_grads(False)


def _backward(ctx: Any, grad_z: Tensor | None, *_: Any) -> tuple[Tensor | None, ...]:
    if grad_z is None:
        return (None,) * 7
    saved = ctx.saved_tensors
    return *_differentiate(*saved[:6], ctx.threads, *saved[6:], grad_z), None, None, None


def _keep_for_second(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
    ctx.save_for_backward(*inputs[:6], inputs[-1])


def _second_derivatives(ctx: Any, *upstream: Tensor) -> tuple[Tensor | None, ...]:
    *reals, indptr, indices, grad_z = ctx.saved_tensors

    def attended(*reals: Tensor) -> Tensor:
        return unfused(reals[0], reals[1], reals[2], reals[3], indptr, indices)[0]

    def gradients(grad_z: Tensor, *reals: Tensor) -> Any:
        return torch.func.vjp(attended, *reals)[1](grad_z)

    by_grad_z, *by_reals = torch.func.vjp(gradients, grad_z, *reals)[1](upstream)
    return *by_reals, *[None] * 5, by_grad_z


_INPUTS = """Tensor h, Tensor att_self, Tensor att_neighbor, Tensor weights, Tensor indptr,
    Tensor indices, int? threads"""
_attend = define(
    "hop_attention",
    f"({_INPUTS}) -> (Tensor z, Tensor scores, Tensor attention)",
    _forward,
    _fake_forward,
    one_by_one,
    _keep,
    _backward,
)
_differentiate = define(
    "hop_attention_backward",
    f"({_INPUTS}, Tensor scores, Tensor attention, Tensor grad_z) "
    "-> (Tensor, Tensor, Tensor, Tensor)",
    _gradients,
    lambda *inputs: tuple(real.new_empty(real.shape) for real in inputs[:4]),
    one_by_one,
    _keep_for_second,
    _second_derivatives,
)


def attend(
    reals: list[Any], indptr: Any, indices: Any, threads: int | None
) -> tuple[Tensor, Tensor]:
    """``reals`` is h, att_self, att_neighbor and weights. All take the type and device of h."""
    device = next(value.device for value in reals if isinstance(value, Tensor))
    reals = [v if isinstance(v, Tensor) else torch.from_numpy(v.copy()) for v in reals]
    given = reals[0].dtype
    if not given.is_floating_point or any(value.is_complex() for value in reals):
        raise InputError("hop attention needs real floating-point tensors; convert with .float()")
    dtype = torch.promote_types(given, torch.float32)
    h, att_self, att_neighbor, weights = reals = [value.to(device, dtype) for value in reals]
    if device.type in ("cpu", "meta") or torch.compiler.is_compiling() or kernels_for(device):
        z, _, attention = _attend(
            *reals, *(torch.as_tensor(index).long() for index in (indptr, indices)), threads
        )
    else:
        indptr, indices = host_csr(indptr, indices)
        _native.graph.check_csr(indptr, indices)
        # torch-scatter has kernels for no other accelerator, and for CUDA only if built with it.
        scatter = _torch_scatter() if device.type == "cuda" else None
        if scatter is not None and scatter.cuda_version == -1:
            scatter = None
        z, attention = unfused(h, att_self, att_neighbor, weights, indptr, indices, scatter)
    return z.to(given), attention.to(given)
