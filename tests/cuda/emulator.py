"""A GPU without a GPU: the kernels built for the host, and a PyTorch device for their memory.

A tensor on the device ``emulated`` keeps its values in host memory, but behaves as a CUDA tensor
does: NumPy cannot read it, it does not mix with CPU tensors, and its fresh memory holds rubbish.
PyTorch cannot forget a device, so this is set up only in a process of its own; see plugin.py.
"""

import contextlib
import ctypes
import importlib.util
import os
import subprocess
import sys
import sysconfig
from collections import Counter, defaultdict
from pathlib import Path
from types import SimpleNamespace

import torch
from torch.utils._pytree import tree_map
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

from textmetrics.core import cuda

ROOT = Path(__file__).parents[2]
KIND = "emulated"
ORDERS = ("forward", "backward", "shuffled")
# The shared memory that a block can have on an H100, and on the smallest GPUs that are supported.
H100, SMALLEST = 227 * 1024, 99 * 1024

aten = torch.ops.aten
# The shape of each tensor that was copied to the host.
downloads = []


def build(sanitize=""):
    out = Path("build", "shim", sys.implementation.cache_tag, sanitize.replace(",", "-") or "plain")
    settings = [f"OUT={out}", f"SANITIZE={sanitize}"]
    settings.append(f"PYTHON_INCLUDE={sysconfig.get_path('include')}")
    # The compiler is not to run under the sanitizer, nor to join an outer make's jobs.
    environment = {k: v for k, v in os.environ.items() if k not in ("LD_PRELOAD", "MAKEFLAGS")}
    command = ["make", "--silent", "--jobs=2", "--file=tests/cuda/shim/shim.mk", *settings]
    subprocess.run(command, cwd=ROOT, env=environment, check=True)
    return ROOT / out / "_cuda.so"


class DeviceTensor(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, memory):
        tensor = torch.Tensor._make_wrapper_subclass(
            cls,
            memory.shape,
            strides=memory.stride(),
            storage_offset=memory.storage_offset(),
            dtype=memory.dtype,
            device=f"{KIND}:0",
        )
        tensor.memory = memory
        return tensor

    def __repr__(self):
        return f"DeviceTensor({self.memory})"

    def data_ptr(self):
        return self.memory.data_ptr()

    def tolist(self):
        return self.cpu().tolist()

    @classmethod
    def __torch_dispatch__(cls, operation, types, args=(), kwargs=None):
        kwargs, keys = dict(kwargs or {}), torch._C.DispatchKey
        # Our own operators get the device's tensors, as they do on a GPU. Within them autograd is
        # off, which otherwise takes composite operations apart.
        if operation.namespace == "textmetrics":
            return operation._op_dk(keys.CompositeExplicitAutograd, *args, **kwargs)
        if operation.has_kernel_for_dispatch_key(keys.CompositeImplicitAutograd):
            return operation.decompose(*args, **kwargs)
        leaves = operation is aten._to_copy.default and str(kwargs.get("device")) == "cpu"
        if leaves or (operation is aten.copy_.default and not isinstance(args[0], cls)):
            downloads.append(tuple(args[0].shape))
        if "device" in kwargs:
            kwargs["device"] = "cpu"

        def unwrap(value):
            if isinstance(value, cls):
                return value.memory
            may_mix = operation in (aten.copy_.default, aten.index.Tensor)
            if isinstance(value, torch.Tensor) and value.ndim > 0 and not may_mix:
                raise RuntimeError(f"{operation}: expected all tensors to be on the same device")
            return value

        def wrap(value):
            if not isinstance(value, torch.Tensor):
                return value
            return cls(_spoil(value) if "empty" in operation.__name__ else value)

        result = operation(*tree_map(unwrap, args), **tree_map(unwrap, kwargs))
        if operation._schema.is_mutable:
            return kwargs.get("out", args[0])
        return result if leaves else tree_map(wrap, result)


def _spoil(memory):
    """All ones, which is NaN as a float and -1 as an integer."""
    ctypes.memset(memory.data_ptr(), 0xFF, memory.untyped_storage().nbytes())
    return memory


def _register_device():
    _setup_privateuseone_for_python_backend(KIND)
    library = torch.library.Library("aten", "IMPL")

    def factory(make):
        def on_device(*args, dtype=None, **_):
            return DeviceTensor(_spoil(make(*args, dtype=dtype, device="cpu")))

        return on_device

    def upload(source, target, non_blocking=False):
        target.memory.copy_(source)
        return target

    library.impl("empty.memory_format", factory(torch.empty), "PrivateUse1")
    library.impl("empty_strided", factory(torch.empty_strided), "PrivateUse1")
    library.impl("_copy_from", upload, "PrivateUse1")
    return library


class Emulator:
    """Makes ``textmetrics`` take the emulated device for a GPU."""

    def __init__(self, sanitize=""):
        path = build(sanitize)
        spec = importlib.util.spec_from_file_location("textmetrics._cuda", path)
        extension = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        self._launch, extension.launch = extension.launch, self._launch_and_note
        # The most dynamic shared memory that each kernel has asked for, by its block's threads.
        self.shared = defaultdict(Counter)
        self.shim = ctypes.CDLL(str(path))
        self._library = _register_device()
        cuda.DEVICE_TYPE = KIND
        torch.cuda.device = lambda index: contextlib.nullcontext()
        # The shim refuses any other stream.
        torch.cuda.current_stream = lambda index: SimpleNamespace(cuda_stream=0x1000 + index)

    def _launch_and_note(self, name, device, stream, fields):
        used = ctypes.c_int.in_dll(self.shim, "shim_last_shared")
        used.value = 0
        self._launch(name, device, stream, fields)
        self.shared[name] |= Counter({fields.get("threads"): used.value})

    def configure(self, order, shared_limit=H100):
        self.shim.shim_configure(ORDERS.index(order), shared_limit)
