"""Seeded resampling whose results do not depend on the number of threads."""

from __future__ import annotations

import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike, NDArray

from textmetrics._native import stats as native
from textmetrics.core.arguments import whole_number
from textmetrics.core.arrays import Doubles
from textmetrics.core.errors import InputError
from textmetrics.core.threads import resolve_threads

Counts = NDArray[np.uint8]
# From [resamples, observations] to an array whose first axis is the resamples.
Statistic = Callable[[Counts], Doubles]

MAX_RESAMPLES = 1_000_000
_BLOCK_CELLS = 1 << 20


def check_count(name: str, value: int, most: int = MAX_RESAMPLES) -> None:
    whole_number(value, name, 0, most)


@dataclass(frozen=True)
class Resampler:
    """Runs a statistic on ``resamples`` random views of the observations."""

    resamples: int = 1000
    seed: int = 0
    confidence: float = 0.95
    threads: int | None = None
    stream: int = 0

    def __post_init__(self) -> None:
        check_count("resamples", self.resamples)
        check_count("seed", self.seed, 2**63 - 1)
        resolve_threads(self.threads)
        if not isinstance(self.confidence, Real) or not 0 < self.confidence < 1:
            raise InputError(f"confidence={self.confidence!r} is not a share; give, say, 0.95")

    def of(self, group: str | None) -> Resampler:
        """Draws that are independent of other groups', and the same whichever others exist."""
        return replace(self, stream=zlib.crc32(ascii(group).encode()))

    def generator(self) -> np.random.Generator:
        return np.random.default_rng([self.seed, self.stream])

    def bootstrap(self, statistic: Statistic, size: int) -> Doubles:
        """``statistic`` on samples of ``size`` drawn with replacement."""
        return self._run(lambda seeds: statistic(native.draw_counts(seeds, size)), size)

    def flip(self, statistic: Statistic, size: int, width: int = 0) -> Doubles:
        """``statistic`` on ``size`` coins of 0 or 1; it holds ``width`` numbers per resample."""

        def block(seeds: NDArray[np.uint64]) -> Doubles:
            shape = len(seeds), -(-size // 8)
            octets = np.random.default_rng(seeds[:1]).integers(256, size=shape, dtype=np.uint8)
            return statistic(np.unpackbits(octets, axis=1, count=size))

        return self._run(block, max(size, width))

    def thin(self, statistic: Statistic, chances: Doubles) -> Doubles:
        """``statistic`` on subsets that keep each observation with its chance."""

        def block(seeds: NDArray[np.uint64]) -> Doubles:
            draws = np.random.default_rng(seeds[:1]).random((len(seeds), len(chances)))
            return statistic((draws < chances).view(np.uint8))

        return self._run(block, len(chances))

    def interval(self, draws: Doubles) -> tuple[float, float]:
        """The percentile interval of the draws in which the statistic is defined."""
        draws = draws[~np.isnan(draws)]
        if not draws.size:
            return np.nan, np.nan
        low, high = np.quantile(draws, [(1 - self.confidence) / 2, (1 + self.confidence) / 2])
        return float(low), float(high)

    def _run(self, block: Callable[[NDArray[np.uint64]], Doubles], size: int) -> Doubles:
        seeds = self.generator().integers(2**64, size=self.resamples, dtype=np.uint64)
        step = max(1, _BLOCK_CELLS // max(size, 1))
        if len(seeds) <= step:
            return block(seeds)
        blocks = np.split(seeds, range(step, len(seeds), step))
        with ThreadPoolExecutor(resolve_threads(self.threads)) as pool:
            return np.concatenate(list(pool.map(block, blocks)))


def once(statistic: Statistic, size: int) -> Doubles:
    """``statistic`` on the observations as they are."""
    return statistic(np.ones((1, size), np.uint8))[0]


def ratio(above: ArrayLike, below: ArrayLike) -> Doubles:
    """Division that gives NaN for 0 / 0 without a warning."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.divide(above, below)


def defined_mean(values: ArrayLike, axis: int = -1) -> Doubles:
    """The mean of what is not NaN, and NaN where nothing is."""
    return ratio(np.nansum(values, axis), np.sum(~np.isnan(values), axis))


def tail(draws: Doubles, observed: float, scale: float = 1.0) -> float:
    """The p-value of ``observed`` among ``draws`` from the null hypothesis; never 0."""
    draws = draws[~np.isnan(draws)]
    if np.isnan(observed) or not draws.size:
        return np.nan
    return float((1 + np.sum(draws >= observed - 1e-12 * scale)) / (1 + draws.size))
