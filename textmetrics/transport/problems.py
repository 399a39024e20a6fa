"""A batch of problems, and the calls into the back end that its arrays belong to."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from textmetrics import _native
from textmetrics.core.cuda import Kernels
from textmetrics.core.errors import InputError
from textmetrics.core.ragged import Ragged, offsets_of
from textmetrics.transport.arrays import (
    Batch,
    Items,
    convert_item,
    find_kernels,
    on_host,
    read,
    read_costs,
    read_pairs,
    read_weights,
)
from textmetrics.transport.result import Matrices, Potentials, Result

# In the order of the extension's enum.
DISTANCES = ("euclidean", "sqeuclidean", "cosine")


class Entropic(NamedTuple):
    """Sinkhorn's settings."""

    reg: float = 0.05
    tol: float = 1e-6
    max_iter: int = 1000

    def checked(self) -> Entropic:
        reg, tol, max_iter = self
        if not (_is_a(reg, Real) and 1e-300 <= float(reg) <= 1e300):
            raise InputError(
                f"reg={reg!r} is not a positive finite number; for no regularisation, use the "
                "exact solver"
            )
        if not (_is_a(tol, Real) and 0 <= tol < np.inf):
            raise InputError(f"tol={tol!r} is not a finite number of 0 or more; try 1e-6")
        if not (_is_a(max_iter, Integral) and 0 < max_iter < 2**62):
            raise InputError(f"max_iter={max_iter!r} is not a whole number of 1 or more; try 1000")
        return Entropic(float(reg), float(tol), int(max_iter))


def _is_a(value: object, kind: type) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool)


def _matrices(cells: NDArray[np.float64], shapes: NDArray[np.int64]) -> Matrices:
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
    pairs: NDArray[np.int64] | None = None
    distance: str = DISTANCES[0]
    kernels: Kernels | None = None

    @classmethod
    def of_costs(cls, costs: Batch, a: Batch | None, b: Batch | None) -> Problems:
        kernels = find_kernels({"costs": costs, "a": a, "b": b})
        rows, columns = read_weights("a", a), read_weights("b", b)
        return cls(rows, columns, read_costs(costs, rows, columns), kernels=kernels)

    @classmethod
    def of_vectors(
        cls, x: Batch, y: Batch, a: Batch | None, b: Batch | None, distance: str, pairs: Any = None
    ) -> Problems:
        if distance not in DISTANCES:
            raise InputError(f"distance={distance!r} is unknown; choose {', '.join(DISTANCES)}")
        kernels = find_kernels({"x": x, "y": y, "a": a, "b": b})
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

    def _open(self) -> _native.transport.Problems:
        costs, x, a, b = map(on_host, (self.costs, self.x, self.a, self.b))
        y = x if self.y is self.x else on_host(self.y)
        distance = DISTANCES.index(self.distance)
        return _native.transport.Problems(costs, x, y, a, b, self.pairs, distance, convert_item)

    def distances(self, threads: int) -> Matrices:
        """The cost matrices of problems given by vectors, worked out on the CPU."""
        native = self._open()
        return _matrices(native.costs(threads), native.shapes())

    def solve(
        self,
        entropic: Entropic | None,
        threads: int,
        *,
        potentials: bool = True,
        plans: bool = False,
        cutoffs: NDArray[np.float64] | None = None,
    ) -> Result:
        """A problem shown to cost more than its cutoff is left unsolved, at infinite cost.

        The result holds NumPy arrays, or tensors on the device that solved the problems.
        """
        options: dict[str, Any] = {"potentials": potentials, "plans": plans, "cutoffs": cutoffs}
        if self.kernels is None:
            return self.solve_on_cpu(entropic, threads, **options)
        from textmetrics.transport import cuda

        return cuda.solve(self, self.kernels, entropic, threads, **options)

    def solve_on_cpu(
        self,
        entropic: Entropic | None,
        threads: int,
        *,
        potentials: bool = True,
        plans: bool = False,
        cutoffs: NDArray[np.float64] | None = None,
    ) -> Result:
        native = self._open()
        cost, objective, iterations, converged, u, v, cells = native.solve(
            entropic, cutoffs, bool(potentials), bool(plans), threads
        )
        duals = matrices = None
        if potentials:
            rows, columns = native.shapes().T
            duals = Potentials(Ragged(u, offsets_of(rows)), Ragged(v, offsets_of(columns)))
        if plans:
            matrices = _matrices(cells, native.shapes())
        return Result(cost, converged, iterations, duals, matrices, objective if entropic else None)
