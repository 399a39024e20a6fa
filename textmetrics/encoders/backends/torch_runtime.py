"""PyTorch's process-wide settings, which we borrow and put back."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch

from textmetrics.core.devices import resolve_device, runs_elsewhere
from textmetrics.core.errors import InputError
from textmetrics.core.threads import Lock, is_forked

_borrowed = Lock()


@contextmanager
def torch_threads(threads: int | None) -> Iterator[None]:
    """Run PyTorch on at most ``threads``, one caller at a time, since each fills the cores."""
    # A training loop's autocast would change the number type behind the signature's back.
    with _borrowed, ExitStack() as stack:
        for kind in ("cpu", "cuda", "mps", "xpu"):
            if torch.is_autocast_enabled(kind):
                stack.enter_context(torch.autocast(kind, enabled=False))
        with limited_threads(threads), _true_float32():
            yield


@contextmanager
def _true_float32() -> Iterator[None]:
    """A trainer may have let products round to TF32 or bfloat16, by either of two interfaces."""
    with ExitStack() as stack:
        try:
            if (before := torch.get_float32_matmul_precision()) != "highest":
                stack.callback(torch.set_float32_matmul_precision, before)
                torch.set_float32_matmul_precision("highest")
        except RuntimeError:  # the newer one was used
            backends: Any = torch.backends
            for products in (backends.cuda.matmul, backends.mkldnn.matmul):
                stack.callback(setattr, products, "fp32_precision", products.fp32_precision)
                products.fp32_precision = "ieee"
        yield


@contextmanager
def limited_threads(threads: int | None) -> Iterator[None]:
    """Lower PyTorch's thread count for a while."""
    if is_forked():
        torch.set_num_threads(1)  # OpenMP's threads do not survive a fork
    before = torch.get_num_threads()
    if threads is None or threads >= before:
        yield
        return
    torch.set_num_threads(threads)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def check_hardware(dtype: str, device: str) -> None:
    """Refuse a device that is not there, and a 16-bit type that it would only emulate."""
    kind = torch.device(resolve_device(device)).type
    if dtype == "int8" and kind != "cpu":
        raise InputError(f"dtype=int8 runs on the CPU only; on {device} give dtype=float16")
    if dtype not in ("bfloat16", "float16"):
        return
    if kind == "cpu":
        short = "bf16" if dtype == "bfloat16" else "fp16"
        native = getattr(torch.ops.mkldnn, f"_is_mkldnn_{short}_supported", bool)()
    else:
        native = dtype == "float16" or kind != "cuda" or torch.cuda.is_bf16_supported(False)
    if not native and not runs_elsewhere.get():
        raise InputError(
            f"this {kind} has no {dtype} arithmetic, and emulating it is slower than float32; "
            f"give dtype={'int8' if kind == 'cpu' else 'float16'} for speed"
        )
