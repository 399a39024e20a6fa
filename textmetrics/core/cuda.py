"""The optional extension ``_cuda``: whether a device can run it, and how its kernels are called."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from textmetrics.core.devices import to_host
from textmetrics.core.errors import warn

if TYPE_CHECKING:
    import torch

DEVICE_TYPE = "cuda"

# For each device seen so far, its kernels or why it has none.
_devices: dict[torch.device, Kernels | str] = {}
_warned: set[str] = set()


class SelfCheckError(RuntimeError):
    """A kernel gave other results than the CPU does."""


class Kernels:
    """The kernels on one device. They run on PyTorch's current stream, in memory that it owns."""

    def __init__(self, extension: Any, device: torch.device) -> None:
        self.extension, self.device = extension, device
        self._checked: set[Callable[..., None]] = set()

    def launch(self, name: str, **fields: Any) -> None:
        """Queue a call of common/cuda/kernels.h. Tensors become pointers, and None a null one."""
        import torch

        # ``fields`` holds the tensors until the launch; after it, the stream's order protects them.
        device, numbers = self.device, dict(fields)
        for key, value in fields.items():
            if isinstance(value, torch.Tensor):
                # A kernel that met such a pointer would ruin the context for the whole process.
                if value.device != device or not value.is_contiguous():
                    raise RuntimeError(f"{name}: {key} is not a contiguous tensor on {device}")
                numbers[key] = value.data_ptr()
            elif value is None:
                numbers[key] = 0
        with torch.cuda.device(device.index):
            stream = torch.cuda.current_stream(device.index).cuda_stream
            self.extension.launch(name, device.index, stream, numbers)

    def upload(self, array: ArrayLike, dtype: Any = None) -> torch.Tensor:
        import torch

        return torch.tensor(np.ascontiguousarray(array, dtype), device=self.device)

    def empty(self, dtype: str, *shape: int) -> torch.Tensor:
        import torch

        return torch.empty(shape, dtype=getattr(torch, dtype), device=self.device)

    def check_once(self, self_check: Callable[..., None], *arguments: Any) -> None:
        """Run a kernel's comparison with the CPU, until it has passed on this device."""
        if self_check not in self._checked:
            self_check(self, *arguments)
            self._checked.add(self_check)

    def require_same(self, name: str, found: Any, expected: Any, tolerance: float) -> None:
        gap = np.abs(to_host(found).astype(np.float64) - expected).max()
        if not gap <= tolerance:
            raise SelfCheckError(
                f"the CUDA kernel {name} failed its self-check on {self.device}: it differs from "
                f"the CPU by {gap:.3g}, where {tolerance:g} is allowed. Please report this with "
                "the output of `textmetrics info`. Until then use the CPU, or install again with "
                "TEXTMETRICS_CUDA=0 to keep the encoder on the GPU"
            )


def load_extension() -> Any:
    """The extension, or why it cannot be had."""
    try:
        import textmetrics._cuda as extension
    except ModuleNotFoundError:
        return "they were not built; install again with nvcc on the PATH"
    except ImportError as error:
        return f"they do not load ({error}); install again"
    return extension


def open_device(device: torch.device) -> Kernels | str:
    """The kernels on a CUDA device that has an index, or why they cannot run there."""
    if device not in _devices:
        _devices.setdefault(device, _open(device))
    return _devices[device]


def _open(device: torch.device) -> Kernels | str:
    import torch

    extension = load_extension()
    if isinstance(extension, str):
        return extension
    try:
        with torch.cuda.device(device.index):
            extension.probe(device.index)
    except RuntimeError as error:
        return (
            f"{error}; they need compute capability 8.0 or more, and a driver as new as the nvcc "
            "that built them"
        )
    return Kernels(extension, device)


def kernels_for(device: torch.device | str) -> Kernels | None:
    """None for other kinds of device, and, with one warning, for a GPU that cannot run them."""
    if device == "cpu":
        return None
    import torch

    device = torch.device(device)
    if device.type != DEVICE_TYPE:
        return None
    found = open_device(device)
    if isinstance(found, Kernels):
        return found
    if found not in _warned:
        _warned.add(found)
        warn(
            f"the CUDA kernels cannot run on {device}: {found}. Matching and transport go through "
            "the CPU and hop attention through plain PyTorch, which is slower"
        )
    return None


def kernels_of(tensor: torch.Tensor) -> Kernels:
    """For a tensor that is where it is because the kernels run there."""
    kernels = kernels_for(tensor.device)
    if kernels is None:
        raise RuntimeError(f"no kernels run on {tensor.device}; pass NumPy arrays")
    return kernels
