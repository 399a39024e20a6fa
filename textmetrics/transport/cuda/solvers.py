"""Launches of the solvers in csrc/transport/cuda, and the CPU's turn at what they decline."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from textmetrics.core.arrays import Doubles, Ints
from textmetrics.core.cuda import Kernels
from textmetrics.core.devices import to_host
from textmetrics.core.errors import InputError
from textmetrics.core.ragged import Ragged, offsets_of, ranges, runs_within
from textmetrics.transport.arrays import Packed
from textmetrics.transport.cuda import costs as device_costs
from textmetrics.transport.cuda.batch import DeviceBatch, gather
from textmetrics.transport.problems import Entropic, Problems
from textmetrics.transport.result import Matrices, Potentials, Result

# In the order of the kernels' enum.
DECLINED, CONVERGED, STOPPED, NEEDS_EXACT_START = range(4)

# A size class is one launch. A problem's size is about the float64 values that Sinkhorn keeps for
# it, and a class ends where fewer blocks would fit a multiprocessor's shared memory. The threads
# follow from the problem alone, and so do the order of its sums and its result.
CLASS_SIZES = (1280, 2560, 6144, 13312, 26624, 50000)
CLASS_THREADS = (32, 32, 64, 128, 256, 256, 256)
# More than any GPU runs at once. Each block takes the next problem when it is done.
_MAX_BLOCKS = 4096
_SCRATCH_BYTES = 512 << 20


class Launch:
    """Problems whose costs are on the device together, and their results."""

    def __init__(self, batch: DeviceBatch, run: slice, plans: bool) -> None:
        kernels = self._kernels = batch.kernels
        costs = self._costs = batch.costs(run)
        self._weights = batch.weights(run)
        count = len(costs.rows)
        sizes = {"u": costs.rows, "v": costs.columns, "plans": costs.rows * costs.columns}
        self._offsets = {name: offsets_of(size) for name, size in sizes.items()}
        self.status = kernels.empty("uint8", count).fill_(DECLINED)
        self.out = {
            "iterations": kernels.empty("int64", count),
            "cost": kernels.empty("float64", count),
            "objective": kernels.empty("float64", count),
        }
        for name in ("u", "v", "plans") if plans else ("u", "v"):
            self.out[name] = kernels.empty("float64", int(self._offsets[name][-1])).zero_()
        # The fields of Transport::Problem.
        weights = (self._weights.get(name, costs).starts for name in "ab")
        results = (offsets[:-1] for offsets in self._offsets.values())
        fields = [np.arange(count), costs.rows, costs.columns, costs.starts, *weights, *results]
        self._table = np.stack(fields, axis=1)

    def solve(self, entropic: Entropic | None, cutoffs: Doubles | None = None) -> Ints:
        """Returns the problems that the kernels left unsolved."""
        everything = np.arange(len(self._table))
        if entropic is None:
            limits = None if cutoffs is None else self._kernels.upload(cutoffs, np.float64)
            self._launch("emd", everything, cutoffs=limits)
        else:
            settings = {"reg": entropic.reg, "tol": entropic.tol, "max_iter": entropic.max_iter}
            self._launch("sinkhorn", everything, **settings, warm=False)
            if len(sharp := self._having(NEEDS_EXACT_START)):
                self._launch("emd", sharp, cutoffs=None, plans=None)
                started = np.intersect1d(sharp, self._having(CONVERGED))
                self._launch("sinkhorn", started, **settings, warm=True)
        return self._having(DECLINED, NEEDS_EXACT_START)

    def _having(self, *statuses: int) -> Ints:
        return np.flatnonzero(np.isin(to_host(self.status), statuses))

    def _launch(self, name: str, problems: Ints, **settings: Any) -> None:
        kernels, costs = self._kernels, self._costs
        if name == "emd":
            points = costs.rows[problems] + costs.columns[problems]
            problems = problems[points <= kernels.extension.MAX_EXACT_POINTS]
        rows, columns = costs.rows[problems], costs.columns[problems]
        extents = {"points": rows + columns, "columns": columns, "cells": rows * (columns + 1)}
        sizes = extents["cells"] + 8 * extents["points"]
        classes = np.searchsorted(CLASS_SIZES, sizes).astype(np.uint8)
        order = np.argsort(classes, kind="stable")
        bounds = offsets_of(np.bincount(classes, minlength=len(CLASS_THREADS))).tolist()
        table = kernels.upload(self._table[problems[order]], np.int64)
        taken = kernels.empty("int32", len(CLASS_THREADS)).zero_()
        weights = {side: matrices.values for side, matrices in self._weights.items()}
        shared = {"a": None, "b": None, "plans": None} | weights | self.out | settings
        for k, threads in enumerate(CLASS_THREADS):
            members = slice(bounds[k], bounds[k + 1])
            if not (count := members.stop - members.start):
                continue
            extent = {key: int(values[order[members]].max()) for key, values in extents.items()}
            each = getattr(kernels.extension, f"{name}_scratch")(kernels.device.index, extent)
            blocks = max(1, min(count, _MAX_BLOCKS, _SCRATCH_BYTES // max(each, 1)))
            kernels.launch(
                name,
                count=count,
                problems=table[members],
                costs=costs.values,
                single=costs.values.dtype == torch.float32,
                blocks=blocks,
                threads=threads,
                taken=taken[k:],
                scratch=kernels.empty("uint8", blocks * each),
                status=self.status,
                **extent,
                **shared,
            )

    def finish_on_cpu(
        self, problems: Ints, entropic: Entropic | None, cutoffs: Doubles | None, threads: int
    ) -> None:
        """Only these problems' costs and weights cross over, and no vectors."""

        def packed(matrices: device_costs.DeviceMatrices) -> Any:
            offsets = offsets_of(matrices.rows[problems] * matrices.columns[problems])
            values = to_host(gather(matrices, problems))[:, None]
            return Packed(
                values, offsets, np.c_[matrices.rows[problems], matrices.columns[problems]]
            )

        given: dict[str, Any] = {"costs": self._costs, **self._weights}
        result = Problems(**{name: packed(m) for name, m in given.items()}).solve_on_cpu(
            entropic,
            threads,
            plans="plans" in self.out,
            cutoffs=None if cutoffs is None else cutoffs[problems],
        )
        assert result.potentials is not None
        found = {
            "iterations": result.iterations,
            "cost": result.cost,
            "objective": result.objective,
            "u": result.potentials.u.values,
            "v": result.potentials.v.values,
            "plans": None if result.plans is None else result.plans.cells.values,
        }
        upload = self._kernels.upload
        self.status[upload(problems)] = upload(np.where(result.converged, CONVERGED, STOPPED), "u1")
        for name, values in found.items():
            if values is not None:
                offsets = self._offsets.get(name, np.arange(len(self._table) + 1))
                places = ranges(offsets[problems], np.diff(offsets)[problems])
                self.out[name][upload(places)] = upload(values)


def solve(
    problems: Problems,
    kernels: Kernels,
    entropic: Entropic | None,
    threads: int,
    *,
    potentials: bool = True,
    plans: bool = False,
    cutoffs: Doubles | None = None,
) -> Result:
    """As ``Problems.solve_on_cpu``, with results on the device."""
    options: dict[str, Any] = {"potentials": potentials, "plans": plans, "cutoffs": cutoffs}
    batch = DeviceBatch.of(problems, kernels)
    if batch is None:
        return problems.solve_on_cpu(entropic, threads, **options)
    kernels.check_once(_check_emd)
    if entropic:
        kernels.check_once(_check_sinkhorn)
    cells, parts = batch.rows * batch.columns, []
    for some in runs_within(cells, device_costs.CELLS_AT_ONCE):
        run, limits = Launch(batch, some, plans), None if cutoffs is None else cutoffs[some]
        if len(left := run.solve(entropic, limits)):
            try:
                run.finish_on_cpu(left, entropic, limits, threads)
            except InputError:
                # The whole batch is needed to say which problem it is, and which vector; or
                # to mark those without mass.
                return problems.solve_on_cpu(entropic, threads, **options)
        if not potentials:
            del run.out["u"], run.out["v"]
        parts.append(run.out | {"converged": run.status == CONVERGED})

    def joined(name: str) -> Any:
        return torch.cat([part[name] for part in parts]) if len(parts) > 1 else parts[0][name]

    shapes, converged = np.stack([batch.rows, batch.columns], axis=1), joined("converged")
    return Result(
        joined("cost"),
        converged,
        joined("iterations"),
        Potentials((joined("u"), joined("v")), shapes) if potentials else None,
        Matrices(Ragged(joined("plans"), offsets_of(cells)), shapes) if plans else None,
        joined("objective") if entropic else None,
        empty=torch.zeros_like(converged),
    )


def _check(kernels: Kernels, name: str, entropic: Entropic | None, tolerance: float) -> None:
    """Blocks of each size, shared memory past 48 KB, scratch space, ties and massless points."""
    rng = np.random.default_rng(0)
    shapes = [
        (1, 5),
        (9, 1),
        (7, 12),
        (25, 19),
        (40, 33),
        (50, 70),
        (100, 80),
        (130, 120),
        (90, 600),
    ]
    costs: list[NDArray[Any]] = [rng.random(shape) for shape in shapes]
    costs[3] = np.floor(3 * costs[3])
    costs[4] = 30 * costs[4]
    a, b = ([rng.random(shape[side]) for shape in shapes] for side in (0, 1))
    a[2][3] = b[2][0] = 0
    problems = Problems(a, b, costs)
    batch = DeviceBatch.of(problems, kernels)
    assert batch is not None
    run = Launch(batch, slice(None), plans=True)
    run.solve(entropic)
    expected = problems.solve_on_cpu(entropic, 1)
    kernels.require_same(name, run.status, CONVERGED, 0)
    kernels.require_same(name, run.out["cost"], expected.cost, tolerance)
    # Neither plans nor potentials need be unique, but both must give the right values.
    cells = np.concatenate([matrix.ravel() for matrix in costs])
    priced = Ragged(to_host(run.out["plans"]) * cells, offsets_of([c.size for c in costs]))
    kernels.require_same(name, priced.sums(), expected.cost, tolerance)
    duals = sum(
        Ragged(to_host(run.out[side]) * shares.values, shares.offsets).sums()
        for side, shares in (("u", _shares(a)), ("v", _shares(b)))
    )
    kernels.require_same(name, duals, expected.objective if entropic else expected.cost, tolerance)


def _shares(weights: list[Doubles]) -> Ragged:
    return Ragged.pack([item / item.sum() for item in weights])


def _check_emd(kernels: Kernels) -> None:
    _check(kernels, "emd", None, 1e-11)


def _check_sinkhorn(kernels: Kernels) -> None:
    _check(kernels, "sinkhorn", Entropic(0.05, 1e-10, 1000), 1e-7)
