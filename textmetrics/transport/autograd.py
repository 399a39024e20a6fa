"""Tensors in, tensors out. Imported only once a tensor has been seen."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
import torch

from textmetrics.core.errors import InputError
from textmetrics.transport import gradients
from textmetrics.transport.arrays import AXES, Slot, unpack
from textmetrics.transport.gradients import Array
from textmetrics.transport.problems import Entropic, Problems
from textmetrics.transport.result import Result, converted

# The backward pass solves this many problems again at a time, so no plan has to be kept.
_CHUNK = 32


class _Backward:
    """A copy of the inputs, from which the CPU works out the gradients later."""

    def __init__(self, problems: Problems, entropic: Entropic | None, threads: int) -> None:
        self.items = {
            name: [np.array(item) for item in unpack(name, batch, ndim)]
            for name, ndim in AXES.items()
            if (batch := getattr(problems, name)) is not None
        }
        self.pairs = problems.pairs
        self.distance = problems.distance
        self.entropic = entropic
        self.threads = threads

    def _index(self, name: str, k: int) -> int:
        return k if self.pairs is None else self.pairs[k, int(name in ("y", "b"))]

    def _solved(self, wanted: list[int]) -> Iterator[tuple[int, dict[str, Array], Result, int]]:
        for start in range(0, len(wanted), _CHUNK):
            chunk = wanted[start : start + _CHUNK]
            parts: dict[str, Any] = {
                name: [items[self._index(name, k)] for k in chunk]
                for name, items in self.items.items()
            }
            if "costs" not in parts:
                vectors = Problems(x=parts["x"], y=parts["y"], distance=self.distance)
                parts["costs"] = list(vectors.distances(self.threads))
            problems = Problems(costs=parts["costs"], a=parts.get("a"), b=parts.get("b"))
            result = problems.solve(self.entropic, self.threads, plans=True)
            for place, k in enumerate(chunk):
                inputs = {name: np.asarray(part[place], np.float64) for name, part in parts.items()}
                yield k, inputs, result, place

    def run(self, by_cost: Array, by_objective: Array) -> dict[str, list[Array]]:
        """The gradient for every item of every input."""
        sums = {name: [np.zeros(i.shape) for i in items] for name, items in self.items.items()}
        wanted = np.flatnonzero((by_cost != 0) | (by_objective != 0)).tolist()
        for k, inputs, result, place in self._solved(wanted):
            assert result.plans is not None and result.potentials is not None
            costs, plan, (f, g) = inputs["costs"], result.plans[place], result.potentials[place]
            a, b = inputs.get("a", np.ones(len(f))), inputs.get("b", np.ones(len(g)))
            if not self.entropic:
                # New mass in an empty column can only come from a row that has some.
                g = np.where(b > 0, g, (costs - f[:, None])[a > 0].min(axis=0))
            # At a minimum, the plan and the potentials are the gradients themselves.
            scale = by_objective[k] if self.entropic else by_cost[k]
            terms = [scale * plan, scale * f, scale * g]
            if self.entropic and by_cost[k] != 0:
                moving = gradients.of_sinkhorn_cost(costs, a, b, plan, f, g, self.entropic.reg)
                terms = [term + by_cost[k] * more for term, more in zip(terms, moving, strict=True)]
            found = {
                "costs": terms[0],
                "a": gradients.through_normalising(terms[1], a),
                "b": gradients.through_normalising(terms[2], b),
            }
            if "x" in inputs:
                found["x"], found["y"] = gradients.through_distance(
                    terms[0], costs, inputs["x"], inputs["y"], self.distance
                )
            for name, items in sums.items():
                items[self._index(name, k)] += found[name]
        return sums


class _Solve(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, values: list[torch.Tensor], backward: _Backward, slots: list[Slot], *_: Any
    ) -> tuple[torch.Tensor, ...]:
        ctx.plan = backward
        ctx.slots = [(s.name, s.item, s.tensor.shape, s.tensor.dtype) for s in slots]
        return tuple(value.clone() for value in values)

    @staticmethod
    def backward(ctx: Any, *upstream: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        if torch.is_grad_enabled():
            raise InputError("transport has no second derivatives; do not pass create_graph=True")
        sums = ctx.plan.run(*(part.cpu().double().numpy() for part in upstream))
        found = []
        for name, index, shape, dtype in ctx.slots:
            items = sums[name] if index is None else [sums[name][index]]
            flat = np.concatenate([np.empty(0), *(item.ravel() for item in items)])
            found.append(torch.from_numpy(flat).reshape(shape).to(upstream[0].device, dtype))
        return None, None, None, *found


def as_tensors(
    result: Result, slots: list[Slot], problems: Problems, entropic: Entropic | None, threads: int
) -> Result:
    """Move ``result`` to the inputs' device, and connect its values to their graph."""
    device = slots[0].tensor.device
    widest = torch.float32 if device.type == "mps" else torch.float64
    dtype = reduce(torch.promote_types, {slot.tensor.dtype for slot in slots}, torch.float32)

    def moved(values: Any) -> torch.Tensor:
        tensor = values if isinstance(values, torch.Tensor) else torch.from_numpy(values)
        return tensor.to(device, widest if tensor.is_floating_point() else tensor.dtype)

    result = converted(result, moved)
    cost, objective = values = [
        value.to(dtype) for value in (result.cost, result.objective if entropic else result.cost)
    ]
    live = [slot for slot in slots if slot.tensor.requires_grad]
    if live and torch.is_grad_enabled():
        backward = _Backward(problems, entropic, threads)
        cost, objective = _Solve.apply(values, backward, live, *(slot.tensor for slot in live))
    return replace(result, cost=cost, objective=objective if entropic else None)
