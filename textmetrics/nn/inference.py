"""Running a small trained network while scoring."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from textmetrics.core.arrays import Doubles
from textmetrics.core.threads import Lock, resolve_threads
from textmetrics.encoders.backends.torch_runtime import torch_threads

_building = Lock()


@contextmanager
def building() -> Iterator[None]:
    """Make modules for stored weights: on the CPU, and without using up the caller's seed."""
    with _building, torch_threads(None), torch.random.fork_rng([]), torch.device("cpu"):
        yield


@contextmanager
def inference(threads: int | None) -> Iterator[None]:
    """No gradients, no autocast, and within the thread budget. Encode before entering it."""
    with torch_threads(resolve_threads(threads)), torch.no_grad():
        yield


def apply(
    network: Callable[..., Tensor], *inputs: NDArray[np.generic], threads: int | None
) -> Doubles:
    """``network(*inputs)``, from arrays to an array."""
    with inference(threads):
        return network(*map(torch.from_numpy, inputs)).double().numpy()
