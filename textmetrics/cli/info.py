"""``textmetrics info``."""

import json
import platform
from typing import Annotated

import typer

from textmetrics import __version__
from textmetrics.core.threads import resolve_threads

_LIBRARIES = ("numpy", "numba", "torch", "transformers", "tokenizers", "pyarrow", "ray")


def _devices() -> list[str]:
    import torch

    count = torch.cuda.device_count()
    gpus = [f"cuda:{index} ({torch.cuda.get_device_name(index)})" for index in range(count)]
    return ["cpu", *gpus, *["mps"] * torch.backends.mps.is_available()]


def _cuda_kernels() -> str:
    """Which path ``device=cuda`` takes."""
    import torch

    from textmetrics.core import cuda

    devices = [torch.device(cuda.DEVICE_TYPE, index) for index in range(torch.cuda.device_count())]
    if not devices:
        found = cuda.load_extension()
        return (
            f"unused, as there is no GPU; {found if isinstance(found, str) else 'they are built'}"
        )
    paths = {device: cuda.open_device(device) for device in devices}
    return "; ".join(
        f"{device} falls back to PyTorch and the CPU ({path})"
        if isinstance(path, str)
        else f"{device} runs them"
        for device, path in paths.items()
    )


def command(
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON object.")] = False,
) -> None:
    """Show the instruction set, threads, devices, CUDA kernels and library versions in use."""
    from contextlib import suppress
    from importlib import metadata

    from textmetrics import _native

    libraries = []
    for name in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            libraries.append(f"{name} {metadata.version(name)}")
    facts = {
        "textmetrics": __version__,
        "python": platform.python_version(),
        "system": f"{platform.system()} {platform.machine()}",
        "instruction_set": _native.isa(),
        "instruction_sets_available": list(_native.isa_levels()),
        "threads": resolve_threads(None),
        "devices": _devices(),
        "cuda_kernels": _cuda_kernels(),
        "libraries": libraries,
    }
    if as_json:
        print(json.dumps(facts, indent=2))
        return
    for name, value in facts.items():
        print(
            f"{name.replace('_', ' '):28}{', '.join(value) if isinstance(value, list) else value}"
        )
