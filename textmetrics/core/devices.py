"""Arrays that may be tensors, and the devices that they may be on. Imports no PyTorch itself."""

from __future__ import annotations

import re
import sys
from contextvars import ContextVar
from typing import Any

import numpy as np
from numpy.typing import NDArray

from textmetrics.core.errors import InputError

# Set while metrics are loaded only to check their settings, and will run on another machine.
runs_elsewhere = ContextVar("runs_elsewhere", default=False)


def is_tensor(value: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def to_host(values: Any) -> NDArray[Any]:
    """An array or a tensor as a NumPy array, copied only if it is on another device."""
    return values.detach().cpu().numpy(force=True) if is_tensor(values) else np.asarray(values)


def resolve_device(device: object) -> str:
    """``cpu``, or a working device with its index, such as ``cuda:0``."""
    name = str(device)
    if re.fullmatch(r"cpu(:\d+)?", name):
        return "cpu"
    import torch

    try:
        probe = torch.zeros(1, device=name)
        probe.cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"device={name!r} cannot be used ({cause}); give device=cpu") from error
    return str(probe.device)
