"""Batches that hold tensors, on their way to the operator and back.

``torch.compile`` traces this file, so nothing here looks at a value.
"""

from __future__ import annotations

from functools import reduce
from typing import Any

import numpy as np
import torch
from torch import Tensor

from textmetrics.core import cuda
from textmetrics.core.errors import InputError
from textmetrics.core.ragged import Ragged
from textmetrics.transport import operators
from textmetrics.transport.arrays import (
    AXES,
    Batch,
    checked_item,
    read,
    read_pairs,
    real_array,
    tensors_among,
    unflattened,
    wrong_rank,
)
from textmetrics.transport.problems import Call
from textmetrics.transport.result import Potentials, Result


def _tensor(place: str, value: Any) -> Tensor:
    if isinstance(value, Tensor):
        return value if value.layout == torch.strided else value.to_dense()
    if torch.compiler.is_compiling():
        return torch.tensor(value, dtype=torch.float64)
    return torch.tensor(real_array(place, value))


def _laid_out(name: str, batch: Batch, device: Any) -> tuple[Tensor, Any]:
    """The values, and their items' shapes unless they are stacked."""
    axes = AXES[name]
    if isinstance(batch, Ragged):
        values = _tensor(name, batch.values).to(device)
        if values.ndim != axes and (name != "costs" or values.ndim != 1):
            read(name, batch, axes)
        lengths = torch.from_numpy(batch.offsets).diff()
        widths = torch.full_like(lengths, values.shape[1] if values.ndim == 2 else 1)
        return values.reshape(-1), torch.stack([lengths, widths], dim=1)
    if isinstance(batch, Tensor) or (
        not isinstance(batch, list | tuple) and not isinstance(read(name, batch, axes), list)
    ):
        values = _tensor(name, batch).to(device)
        if values.ndim != axes + 1:
            raise wrong_rank(name, name, tuple(values.shape), axes)
        return values, None
    items = [_tensor(f"problem {k}: {name}[{k}]", item).to(device) for k, item in enumerate(batch)]
    for k, item in enumerate(items):
        if item.ndim != axes:
            checked_item(name, k, item, axes)
    flat = [item.reshape(-1) for item in items] or [torch.empty(0, device=device)]
    return torch.cat(flat), [(*item.shape, 1)[:2] for item in items]


def _listed(values: Tensor, shapes: Any) -> Any:
    return [(*values.shape[1:], 1)[:2]] * values.shape[0] if shapes is None else shapes


def _problem_shapes(laid: list[Any]) -> list[Any] | None:
    """Where the compiler can know them."""
    sides = [_listed(*side) for side in laid[:2] if side[0] is not None]
    if not all(isinstance(side, list) and len(side) == len(sides[0]) for side in sides):
        return None
    return sides[0] if len(sides) == 1 else [(x[0], y[0]) for x, y in zip(*sides, strict=True)]


def solve(given: dict[str, Batch], request: Call, device: Any) -> Result:
    # Other devices have no kernels here, and some no float64.
    place = device if device.type in (cuda.DEVICE_TYPE, "meta") else torch.device("cpu")
    names = ("costs", "y", "a", "b") if "costs" in given else ("x", "y", "a", "b")
    laid: list[Any] = [
        (None, None)
        if given.get(name) is None and name != names[0]
        else _laid_out(name, given[name], place)
        for name in names
    ]
    if isinstance(costs := given.get("costs"), Ragged) and costs.values.ndim == 1:
        side = 2 if given["b"] is None else 3
        points = (
            None if laid[side][0] is None else np.asarray(_listed(*laid[side])).reshape(-1, 2)[:, 0]
        )
        laid[0] = (
            laid[0][0],
            unflattened(costs.lengths, names[side], points),
        )
    pairs, mass, entropic = request.pairs, request.mass, request.entropic
    if pairs is not None and not isinstance(pairs, Tensor):
        pairs = torch.as_tensor(pairs if torch.compiler.is_compiling() else read_pairs(pairs))
    stacked = laid[0][1] is None and laid[1][1] is None
    known = None if stacked or pairs is not None else _problem_shapes(laid)
    layouts = [
        None if shapes is None else torch.as_tensor(shapes, dtype=torch.int64).reshape(-1, 2)
        for _, shapes in laid
    ]
    if isinstance(mass, bool):
        raise InputError(f"mass={mass} is not a number; give how much is to move")
    if mass is not None:
        counted = next(part for part in (pairs, layouts[0], laid[0][0]) if part is not None)
        mass = _tensor("mass", mass).to(place)
        mass = mass.expand(counted.shape[0]) if mass.ndim == 0 else mass

    cost, second, u, v, cells, converged, iterations, empty, shapes = operators.solve(
        *(values for values, _ in laid),
        mass,
        pairs,
        *layouts,
        None
        if known is None
        else [sum(m for m, _ in known), sum(n for _, n in known), sum(m * n for m, n in known)],
        request.distance,
        *(
            (entropic.reg, entropic.tol, entropic.max_iter, entropic.reg_m)
            if entropic
            else (None, 0.0, 0, None)
        ),
        request.allow_empty,
        request.plans,
        request.potentials,
        request.threads,
    )
    widest = torch.float32 if device.type == "mps" else torch.float64
    dtype = reduce(
        torch.promote_types, [t.dtype for t in tensors_among(*given.values())], torch.float32
    )
    plans: Any = None
    if request.plans and stacked:
        own = laid[0][0].dtype
        plans = cells.to(device, own if own.is_floating_point else widest)
    elif request.plans:
        sizes = shapes.tolist() if known is None else known
        parts = cells.to(device, widest).split([m * n for m, n in sizes])
        plans = [part.view(size) for part, size in zip(parts, sizes, strict=True)]
    return Result(
        cost.to(device, dtype),
        converged.to(device),
        iterations.to(device),
        Potentials((u.to(device, widest), v.to(device, widest)), shapes)
        if request.potentials
        else None,
        plans,
        second.to(device, dtype) if entropic else None,
        None if mass is None else second.to(device, widest),
        empty.to(device),
    )
