"""Transport and its backward pass as PyTorch operators."""

from __future__ import annotations

from typing import Any, NamedTuple

import torch
from torch import Tensor

from textmetrics.core.cuda import kernels_for
from textmetrics.core.devices import to_host
from textmetrics.core.errors import InputError
from textmetrics.core.operators import Rule, define, one_by_one
from textmetrics.core.ragged import offsets_of
from textmetrics.core.threads import resolve_threads
from textmetrics.transport import backend
from textmetrics.transport.arrays import Items, Packed, read, read_masses, read_pairs, real_array
from textmetrics.transport.problems import Entropic, Problems

_INPUTS = """Tensor first, Tensor? second, Tensor? a, Tensor? b, Tensor? mass, Tensor? pairs,
    Tensor? first_shapes, Tensor? second_shapes, Tensor? a_shapes, Tensor? b_shapes,
    SymInt[]? totals, str distance, float? reg, float tol, int max_iter, float[]? reg_m,
    bool allow_empty, bool plans, bool potentials, int? threads"""
_TENSORS, _REALS = 10, 5


class Operands(NamedTuple):
    """``first`` is the costs, or x if ``second`` is y. Each argument is stacked, or else flat and
    with the ``[items, 2]`` shapes of its items. ``totals``, where they are known, are the problems'
    rows, columns and cells."""

    first: Tensor
    second: Tensor | None
    a: Tensor | None
    b: Tensor | None
    mass: Tensor | None
    pairs: Tensor | None
    first_shapes: Tensor | None
    second_shapes: Tensor | None
    a_shapes: Tensor | None
    b_shapes: Tensor | None
    totals: list[int] | None
    distance: str
    reg: float | None
    tol: float
    max_iter: int
    reg_m: list[float] | None
    allow_empty: bool
    plans: bool
    potentials: bool
    threads: int | None

    @property
    def entropic(self) -> Entropic | None:
        return None if self.reg is None else Entropic(self.reg, self.tol, self.max_iter, self.reg_m)

    def problem_count(self) -> int:
        listed = self.first if self.first_shapes is None else self.first_shapes
        return (listed if self.pairs is None else self.pairs).shape[0]

    def extents(self) -> list[tuple[int, ...]] | None:
        """Those of u, v and the plans, if these are stacked."""
        if self.first_shapes is not None or self.second_shapes is not None:
            return None
        count, m = self.problem_count(), self.first.shape[1]
        n = self.first.shape[2] if self.second is None else self.second.shape[1]
        return [(count, m), (count, n), (count, m, n)]

    def problems(self) -> Problems:
        names = ("costs", "y", "a", "b") if self.second is None else ("x", "y", "a", "b")
        items: dict[str, Any] = {
            name: _items(name, self[k], self[k + 6]) for k, name in enumerate(names)
        }
        return Problems(
            **items,
            pairs=read_pairs(self.pairs),
            distance=self.distance,
            kernels=kernels_for(self.first.device),
            masses=read_masses(self.mass, self.problem_count()),
            allow_empty=self.allow_empty,
        )


def _items(name: str, values: Any, shapes: Any) -> Items | None:
    if values is None:
        return None
    if shapes is None:
        return read(name, values, 1 if name in "ab" else 2)
    sizes = to_host(shapes)
    return Packed(real_array(name, values)[:, None], offsets_of(sizes.prod(axis=1)), sizes)


def _shaped(inputs: Operands, flat: Any) -> list[Tensor]:
    """u, v and the plans; what is not wanted has no values."""
    wanted, extents = (inputs.potentials, inputs.potentials, inputs.plans), inputs.extents()
    return [
        flat(k, extents and extents[k])
        if wanted[k]
        else inputs.first.new_empty((inputs.problem_count(), 0), dtype=torch.float64)
        for k in range(3)
    ]


def _solve(*given: Any) -> tuple[Tensor, ...]:
    inputs = Operands(*given)
    problems, threads = inputs.problems(), resolve_threads(inputs.threads)
    result = backend.solve(
        problems, inputs.entropic, threads, potentials=inputs.potentials, plans=inputs.plans
    )
    arrays = [
        *(result.potentials.sides if result.potentials is not None else (None, None)),
        None if result.plans is None else result.plans.cells.values,
    ]
    shaped = result.plans if result.potentials is None else result.potentials

    def moved(values: Any) -> Tensor:
        return torch.as_tensor(values, device=inputs.first.device)

    cost = moved(result.cost)
    second = result.price if result.objective is None else result.objective
    return (
        cost,
        torch.zeros_like(cost) if second is None else moved(second),
        *_shaped(inputs, lambda k, extent: moved(arrays[k]).reshape(extent or -1)),
        *map(moved, (result.converged, result.iterations, result.empty)),
        torch.zeros(len(cost), 2, dtype=torch.int64)
        if shaped is None
        else torch.tensor(shaped.shapes),
    )


def _fake_solve(*given: Any) -> tuple[Tensor, ...]:
    inputs = Operands(*given)
    count, new = inputs.problem_count(), inputs.first.new_empty

    def array(k: int, extent: Any) -> Tensor:
        size = extent or (
            inputs.totals[k] if inputs.totals else torch.library.get_ctx().new_dynamic_size()
        )
        return new(size, dtype=torch.float64)

    return (
        *(new(count, dtype=torch.float64) for _ in range(2)),
        *_shaped(inputs, array),
        *(new(count, dtype=dtype) for dtype in (torch.bool, torch.int64, torch.bool)),
        torch.empty(count, 2, dtype=torch.int64),
    )


def _keep(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
    ctx.save_for_backward(*inputs[:_TENSORS])
    ctx.settings = inputs[_TENSORS:]
    own = Operands(*inputs)
    ctx.mark_non_differentiable(*output[2 if own.entropic else 1 : 4])


def _backward(ctx: Any, by_cost: Tensor, by_objective: Tensor, *others: Tensor) -> tuple[Any, ...]:
    inputs = (*ctx.saved_tensors, *ctx.settings)
    found = differentiate(*inputs, by_cost, by_objective, others[2])
    wanted = zip(found, ctx.needs_input_grad, strict=False)
    return (
        *(gradient if needed else None for gradient, needed in wanted),
        *[None] * (len(inputs) - _REALS),
    )


def _zeros(given: tuple[Any, ...], k: int) -> Tensor:
    real, by_cost = given[k], given[-3]
    return by_cost.new_zeros(by_cost.shape[0], 0) if real is None else real.new_zeros(real.shape)


def _fake_gradients(*given: Any) -> tuple[Tensor, ...]:
    return tuple(_zeros(given, k) for k in range(_REALS))


def _gradients(*given: Any) -> tuple[Tensor, ...]:
    inputs = Operands(*given[:-3])
    by_cost, by_objective, by_plans = (to_host(part).ravel() for part in given[-3:])
    upstream = by_cost, by_objective, by_plans if inputs.plans else None
    sums: list[Any] = [None] * _REALS
    threads = resolve_threads(inputs.threads)
    for k, places, values in inputs.problems().gradients(inputs.entropic, threads, *upstream):
        if (real := given[k]) is None:
            continue
        found = torch.from_numpy(values)
        if places is None:
            sums[k] = found
        elif len(places):
            if sums[k] is None:
                sums[k] = found.new_zeros(real.numel())
            found = found.view(len(places), -1)
            sums[k].view(-1, found.shape[1]).index_add_(0, torch.from_numpy(places), found)
    return tuple(
        _zeros(given, k)
        if found is None
        else found.view(given[k].shape).to(given[k].device, given[k].dtype)
        for k, found in enumerate(sums)
    )


def _batched(operator: Rule, *inputs: Any) -> tuple[Tensor, ...]:
    """Stacked problems become one larger batch."""
    if any(layout is not None for layout in inputs[_REALS:_TENSORS]):
        return one_by_one(operator, *inputs)
    joined = (value.flatten(0, 1) if isinstance(value, Tensor) else value for value in inputs)
    return tuple(output.unflatten(0, inputs[0].shape[:2]) for output in operator(*joined))


def _refuse(*_: Any) -> None:
    raise InputError("transport has no second derivatives; detach the first ones")


solve = define(
    "transport",
    f"({_INPUTS}) -> (Tensor cost, Tensor objective, Tensor u, Tensor v, Tensor cells, "
    "Tensor converged, Tensor iterations, Tensor empty, Tensor shapes)",
    _solve,
    _fake_solve,
    _batched,
    _keep,
    _backward,
)
differentiate = define(
    "transport_backward",
    f"({_INPUTS}, Tensor by_cost, Tensor by_objective, Tensor by_cells) "
    "-> (Tensor, Tensor, Tensor, Tensor, Tensor)",
    _gradients,
    _fake_gradients,
    _batched,
    lambda ctx, inputs, output: None,
    _refuse,
)
