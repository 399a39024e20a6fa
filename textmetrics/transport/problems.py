"""A batch of problems, and its solution on the CPU."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from textmetrics import _native
from textmetrics.core.arrays import Doubles, Ints
from textmetrics.core.cuda import Kernels, kernels_for
from textmetrics.core.errors import InputError
from textmetrics.core.ragged import Ragged, offsets_of, ranges, runs_within
from textmetrics.transport.arrays import (
    Batch,
    Items,
    Packed,
    convert_item,
    count,
    device_of,
    on_host,
    read,
    read_costs,
    read_pairs,
    read_weights,
)
from textmetrics.transport.result import Matrices, Potentials, Result

DISTANCES = _native.DISTANCES[:3]
_POINTS_AT_ONCE = 1 << 14


class Entropic(NamedTuple):
    """Sinkhorn's settings."""

    reg: float = 0.05
    tol: float = 1e-6
    max_iter: int = 1000
    reg_m: Any = None

    def checked(self) -> Entropic:
        reg, tol, max_iter, reg_m = self
        if not (_is_a(reg, Real) and 1e-300 <= float(reg) <= 1e300):
            raise InputError(
                f"reg={reg!r} is not a positive finite number; for no regularisation, use the "
                "exact solver"
            )
        if not (_is_a(tol, Real) and 0 <= tol < np.inf):
            raise InputError(f"tol={tol!r} is not a finite number of 0 or more; try 1e-6")
        if not (_is_a(max_iter, Integral) and 0 < max_iter < 2**62):
            raise InputError(f"max_iter={max_iter!r} is not a whole number of 1 or more; try 1000")
        if reg_m is not None:
            sides = (
                list(reg_m)
                if isinstance(reg_m, (list, tuple)) or getattr(reg_m, "ndim", None)
                else [reg_m]
            )
            if not (
                0 < len(sides) < 3
                and all(_is_a(side, Real) and side >= 1e-9 * reg for side in sides)
            ):
                raise InputError(
                    f"reg_m={reg_m!r} is not a positive number, or a pair of them, of at least "
                    "1e-9 of reg; try 1"
                )
            # Beyond that, float64 cannot tell the penalty from a constraint.
            reg_m = tuple(float(s) if s < 1e12 * reg else math.inf for s in (sides[0], sides[-1]))
        return Entropic(float(reg), float(tol), int(max_iter), reg_m)


class Call(NamedTuple):
    """All of a call but its batches."""

    entropic: Entropic | None
    mass: Any
    allow_empty: bool
    plans: bool
    threads: int | None
    potentials: bool = True
    distance: str = DISTANCES[0]
    pairs: Any = None


def check_distance(distance: str) -> None:
    if distance not in DISTANCES:
        raise InputError(f"distance={distance!r} is unknown; choose {', '.join(DISTANCES)}")


def _is_a(value: object, kind: type) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool)


def _matrices(cells: Doubles, shapes: Ints) -> Matrices:
    return Matrices(Ragged(cells, offsets_of(shapes[:, 0] * shapes[:, 1])), shapes)


@dataclass(frozen=True, eq=False)
class Problems:
    """Problems given by ``costs``, or by the vectors ``x`` and ``y``. With ``kernels``, they are
    solved on that device."""

    a: Items | None = None
    b: Items | None = None
    costs: Items | None = None
    x: Items | None = None
    y: Items | None = None
    pairs: Ints | None = None
    distance: str = DISTANCES[0]
    kernels: Kernels | None = None
    masses: Doubles | None = None
    allow_empty: bool = False

    def __len__(self) -> int:
        if self.pairs is not None:
            return len(self.pairs)
        return count((self.x if self.costs is None else self.costs) or [])

    @classmethod
    def of_costs(cls, costs: Batch, a: Batch | None, b: Batch | None) -> Problems:
        kernels = kernels_for(device_of(costs, a, b) or "cpu")
        rows, columns = read_weights("a", a), read_weights("b", b)
        return cls(rows, columns, read_costs(costs, rows, columns), kernels=kernels)

    @classmethod
    def of_vectors(
        cls, x: Batch, y: Batch, a: Batch | None, b: Batch | None, distance: str, pairs: Any = None
    ) -> Problems:
        check_distance(distance)
        kernels = kernels_for(device_of(x, y, a, b) or "cpu")
        left = read("x", x, 2)
        return cls(
            read_weights("a", a),
            read_weights("b", b),
            x=left,
            y=left if y is x else read("y", y, 2),
            pairs=read_pairs(pairs),
            distance=distance,
            kernels=kernels,
        )

    def native(self) -> _native.transport.Problems:
        costs, x, a, b = map(on_host, (self.costs, self.x, self.a, self.b))
        y = x if self.y is self.x else on_host(self.y)
        distance = DISTANCES.index(self.distance)
        return _native.transport.Problems(
            costs, x, y, a, b, self.pairs, distance, self.allow_empty, convert_item
        )

    def distances(self, threads: int) -> Matrices:
        """The cost matrices of problems given by vectors, worked out on the CPU."""
        native = self.native()
        return _matrices(native.costs(threads), native.shapes())

    def solve_on_cpu(
        self,
        entropic: Entropic | None,
        threads: int,
        *,
        potentials: bool = True,
        plans: bool = False,
        cutoffs: Doubles | None = None,
    ) -> Result:
        """A problem shown to cost more than its cutoff is left unsolved, at infinite cost."""
        native = self.native()
        cost, objective, iterations, converged, empty, u, v, cells = native.solve(
            entropic, self.masses, cutoffs, bool(potentials), bool(plans), threads
        )
        return Result(
            cost,
            converged,
            iterations,
            Potentials((u, v), native.shapes()) if potentials else None,
            _matrices(cells, native.shapes()) if plans else None,
            objective if entropic else None,
            None if self.masses is None else objective,
            empty,
        )

    def gradients(
        self, entropic: Entropic | None, threads: int, *upstream: Any
    ) -> Iterator[tuple[int, Ints | None, Any]]:
        """From a loss's gradients by costs, objectives and plans (or None) to those by the inputs.

        Yields which input it is (costs or x, y, a, b, masses), where in it the values are to be
        added (None: they are the whole), and the values, with a row for each point.
        """
        by_cost, by_objective, by_plans = upstream
        if self.pairs is None:
            found = self.native().gradients(
                entropic, self.masses, by_cost, by_objective, by_plans, threads
            )
            yield from ((k, None, values) for k, values in enumerate(found))
            return
        assert isinstance(self.x, Packed) and isinstance(self.y, Packed)
        sides, shapes = (self.x, self.y), self.native().shapes()
        cells = offsets_of(shapes.prod(axis=1))
        starts = [offsets_of(_lengths(side)) for side in sides]
        for run in runs_within(shapes.sum(axis=1), _POINTS_AT_ONCE):
            pairs, masses = self.pairs[run], None if self.masses is None else self.masses[run]
            pulls = None if by_plans is None else by_plans[cells[run.start] : cells[run.stop]]
            found = (
                replace(self, pairs=pairs)
                .native()
                .gradients(entropic, masses, by_cost[run], by_objective[run], pulls, threads)
            )
            points = [ranges(starts[side][pairs[:, side]], shapes[run, side]) for side in (0, 1)]
            places = (*points, *points, np.arange(run.start, run.stop))
            yield from zip(range(5), places, found, strict=True)


def exact_costs(
    x: Ragged, y: Ragged, a: Ragged, b: Ragged, pairs: Ints, distance: str, threads: int
) -> Doubles:
    """``mover_distance(...).cost`` for the metrics, whose arrays need no converting."""
    left = x.values, x.offsets, None
    right = left if y is x else (y.values, y.offsets, None)
    rows, columns = (a.values[:, None], a.offsets, None), (b.values[:, None], b.offsets, None)
    problems = _native.transport.Problems(
        None, left, right, rows, columns, pairs, DISTANCES.index(distance), False, convert_item
    )
    return problems.solve(None, None, None, False, False, threads)[0]


def _lengths(items: Packed) -> Ints:
    return np.diff(items.offsets) if items.shapes is None else items.shapes[:, 0]
