"""Hop attention on tensors: the kernels under autograd, and a version for other devices."""

from functools import cache
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

from textmetrics import _native
from textmetrics.core.cuda import Kernels, kernels_for
from textmetrics.core.errors import InputError
from textmetrics.graph import attention_cuda
from textmetrics.graph.attention import host_csr

SLOPE = 0.2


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
    logits = weights[:, None] * torch.nn.functional.leaky_relu(sums, SLOPE)
    powers = (logits - per_row(logits.detach(), "max")[rows]).exp()
    attention = powers / per_row(powers, "sum")[rows]
    return per_row(attention[..., None] * h[columns], "sum"), attention.detach()


def _buffers(reals: Any, indptr: NDArray[Any], indices: NDArray[Any]) -> tuple[Any, ...]:
    *dense, weights = (tensor.contiguous().numpy(force=True) for tensor in reals)
    return (*dense, indptr, indices, weights)


def _distinct_rows(grad_z: Tensor) -> Tensor:
    """A sum or mean over nodes hands back one row, which need not be copied out."""
    return grad_z[:1] if grad_z.stride(0) == 0 else grad_z


def _differentiable_gradients(reals: list[Tensor], csr: Any, grad_z: Tensor) -> tuple[Tensor, ...]:
    """For create_graph=True. Views keep the gradients apart where one tensor was passed twice."""
    h, att_self, att_neighbor, weights = reals = [
        t.view_as(t) if t.requires_grad else t.detach().requires_grad_() for t in reals
    ]
    z = unfused(h, att_self, att_neighbor, weights, *csr)[0]
    return torch.autograd.grad(z, reals, grad_z, create_graph=True)


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, csr: Any, threads: int, *reals: Tensor) -> tuple[Tensor, Tensor]:
        outputs = _native.graph.hop_attention_forward(_buffers(reals, *csr), threads)
        z, scores, attention = map(torch.from_numpy, outputs)
        ctx.csr, ctx.threads = csr, threads
        ctx.save_for_backward(scores, attention, *reals)
        ctx.mark_non_differentiable(attention)
        ctx.set_materialize_grads(False)
        return z, attention

    @staticmethod
    def backward(ctx: Any, grad_z: Tensor | None, _: None) -> tuple[Tensor | None, ...]:
        if grad_z is None:
            return (None,) * 6
        scores, attention, *reals = ctx.saved_tensors
        if torch.is_grad_enabled():
            return None, None, *_differentiable_gradients(reals, ctx.csr, grad_z)
        grads = _native.graph.hop_attention_backward(
            _buffers(reals, *ctx.csr),
            scores.numpy(),
            attention.numpy(),
            _distinct_rows(grad_z).contiguous().numpy(),
            ctx.threads,
        )
        return None, None, *map(torch.from_numpy, grads)


class _FusedOnGpu(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, csr: Any, kernels: Kernels, *reals: Tensor) -> tuple[Tensor, Tensor]:
        indptr, indices, checked = attention_cuda.csr_on_device(kernels, *csr)
        z, scores, attention = attention_cuda.forward(kernels, reals, (indptr, indices), checked)
        ctx.kernels = kernels
        ctx.save_for_backward(indptr, indices, scores, attention, *reals)
        ctx.mark_non_differentiable(attention)
        ctx.set_materialize_grads(False)
        return z, attention

    @staticmethod
    def backward(ctx: Any, grad_z: Tensor | None, _: None) -> tuple[Tensor | None, ...]:
        if grad_z is None:
            return (None,) * 6
        indptr, indices, scores, attention, *reals = ctx.saved_tensors
        if torch.is_grad_enabled():
            return None, None, *_differentiable_gradients(reals, (indptr, indices), grad_z)
        grads = attention_cuda.backward(
            ctx.kernels, reals, (indptr, indices), scores, attention, _distinct_rows(grad_z)
        )
        return None, None, *grads


def attend(reals: list[Any], indptr: Any, indices: Any, threads: int) -> tuple[Tensor, Tensor]:
    """``reals`` is h, att_self, att_neighbor and weights. All take the type and device of h."""
    device = next(value.device for value in reals if isinstance(value, Tensor))
    reals = [v if isinstance(v, Tensor) else torch.from_numpy(v.copy()) for v in reals]
    given = reals[0].dtype
    if not given.is_floating_point or any(value.is_complex() for value in reals):
        raise InputError("hop attention needs real floating-point tensors; convert with .float()")
    dtype = torch.promote_types(given, torch.float32)
    h, att_self, att_neighbor, weights = reals = [value.to(device, dtype) for value in reals]
    if device.type == "cpu":
        z, attention = _Fused.apply(host_csr(indptr, indices), threads, *reals)
    elif kernels := kernels_for(device):
        kernels.check_once(attention_cuda.self_check)
        z, attention = _FusedOnGpu.apply((indptr, indices), kernels, *reals)
    else:
        indptr, indices = host_csr(indptr, indices)
        _native.graph.check_csr(indptr, indices)
        # torch-scatter has kernels for no other accelerator, and for CUDA only if built with it.
        scatter = _torch_scatter() if device.type == "cuda" else None
        if scatter is not None and scatter.cuda_version == -1:
            scatter = None
        z, attention = unfused(h, att_self, att_neighbor, weights, indptr, indices, scatter)
    return z.to(given), attention.to(given)
