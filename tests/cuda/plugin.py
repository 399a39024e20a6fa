"""Runs the CPU back end's tests through the CUDA back end, and adds those in ``on_device/``.

    pytest -p tests.cuda.plugin --device=emulated     # or --device=cuda

Each call that a test makes with host arrays is sent through the code that prepares launches and
through the kernels, and its result is brought back.
"""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from tests.cuda.on_host import on_host
from textmetrics import _native
from textmetrics.core.cuda import kernels_for
from textmetrics.core.devices import is_tensor, resolve_device, to_host
from textmetrics.core.ragged import Ragged, offsets_of
from textmetrics.encoders.backends.torch_reduction import TorchReduction
from textmetrics.graph.attention import operation
from textmetrics.ngrams.aggregate import aggregate
from textmetrics.ngrams.matching import greedy_match
from textmetrics.transport import backend
from textmetrics.transport.cuda import solvers
from textmetrics.transport.cuda.batch import DeviceBatch
from textmetrics.transport.problems import Problems
from textmetrics.transport.result import Matrices

SUITE = [
    "transport",
    "graph/test_attention.py",
    "nn/test_hop_attention.py",
    "ngrams/test_kernels.py",
    "cuda/on_device",
]
tally = Counter()


def pytest_addoption(parser):
    parser.addoption("--device", default="emulated", help="emulated, or a GPU such as cuda")
    parser.addoption("--thread-orders", default="shuffled", help="of forward,backward,shuffled")
    parser.addoption("--sanitize", default="", help="build the shim with these sanitizers")


def pytest_configure(config):
    # Named so that a run without this plugin does not collect them.
    config.addinivalue_line("python_files", "check_*.py")
    if config.args_source is not pytest.Config.ArgsSource.ARGS:
        config.args = [str(Path(__file__).parents[1] / name) for name in SUITE]
    config.emulator, device = None, config.getoption("device")
    if device == "emulated":
        from tests.cuda.emulator import Emulator

        config.emulator = Emulator(config.getoption("sanitize"))
    config.kernels = kernels_for(resolve_device(device))
    if config.kernels is None:
        raise pytest.UsageError(f"the kernels do not run on {device}; see `textmetrics info`")


def pytest_generate_tests(metafunc):
    orders = metafunc.config.getoption("thread_orders").split(",")
    # Those tests choose orders themselves where it matters.
    once = metafunc.definition.path.parent.name == "on_device"
    metafunc.parametrize("thread_order", orders[:1] if once else orders, indirect=True)


def pytest_collection_modifyitems(config, items):
    """The CPU's instruction sets make no difference here."""
    best = _native.isa_levels()[-1]
    items[:] = [item for item in items if item.callspec.params.get("isa", best) == best]
    if config.emulator:  # PyTorch's own check knows only real devices
        items[:] = [item for item in items if "opcheck" not in item.name]


def pytest_terminal_summary(terminalreporter, config):
    for name, used in sorted(config.emulator.shared.items()) if config.emulator else ():
        sizes = (f"{size:,}" + f" with {n} threads" * bool(n) for n, size in sorted(used.items()))
        terminalreporter.write_line(
            f"{name}: bytes of shared memory, at most: {'; '.join(sizes) or 0}"
        )
    terminalreporter.write_line(
        f"{tally['sent']:,} transport problems went to the device, which left "
        f"{tally['declined']:,} to the CPU as bad input or too large"
    )


@pytest.fixture(scope="session")
def kernels(pytestconfig):
    return pytestconfig.kernels


@pytest.fixture(scope="session")
def device(kernels):
    return str(kernels.device)


@pytest.fixture
def emulator(pytestconfig):
    return pytestconfig.emulator or pytest.skip("needs the emulator")


@pytest.fixture(autouse=True)
def thread_order(request):
    if request.config.emulator:
        request.config.emulator.configure(request.param)
    return request.param


@pytest.fixture(autouse=True)
def declined(monkeypatch):
    """The shape of each problem that the kernels left to the CPU."""
    shapes, solve = [], solvers.Launch.solve

    def counting(run, *args):
        left = solve(run, *args)
        tally.update(sent=len(run.status), declined=len(left))
        shapes.extend(zip(run._costs.rows[left], run._costs.columns[left], strict=True))
        return left

    monkeypatch.setattr(solvers.Launch, "solve", counting)
    return shapes


@pytest.fixture(autouse=True)
def _through_the_device(request, monkeypatch, kernels):
    if request.path.parent.name == "on_device":
        return
    # First, since a self-check that was sent to the device would compare it with itself.
    from textmetrics.transport.cuda.costs import check_costs

    kernels.check_once(check_costs)
    _send_transport(monkeypatch, kernels)
    _send_attention(monkeypatch, kernels)
    if request.path.parent.name == "ngrams":
        _send_ngrams(monkeypatch, kernels, request.module)


def _send_transport(monkeypatch, kernels):
    solve = backend.solve

    def solve_there(problems, *args, **options):
        return on_host(solve(replace(problems, kernels=kernels), *args, **options))

    def distances_there(problems, threads):
        costs = DeviceBatch.of(problems, kernels).costs(slice(None))
        cells = Ragged(to_host(costs.values), offsets_of(costs.rows * costs.columns))
        return Matrices(cells, np.stack([costs.rows, costs.columns], axis=1))

    monkeypatch.setattr(backend, "solve", solve_there)
    monkeypatch.setattr(Problems, "distances", distances_there)


def _send_attention(monkeypatch, kernels):
    attend = operation._attend

    def there(value):
        return torch.as_tensor(value).to(kernels.device)

    def attend_there(h, att_self, att_neighbor, indptr, indices, weights, threads):
        if is_tensor(h) and h.is_meta:
            return attend(h, att_self, att_neighbor, indptr, indices, weights, threads)
        # A matrix on the device is checked by the kernel, and one on the host before it is sent.
        csr = [there(part) if is_tensor(part) else part for part in (indptr, indices)]
        found = attend(there(h), att_self, att_neighbor, *csr, weights, threads)
        return [part.cpu() if is_tensor(h) else to_host(part) for part in found]

    monkeypatch.setattr(operation, "_attend", attend_there)


def _send_ngrams(monkeypatch, kernels, module):
    def aggregate_there(vectors, *args, **options):
        found, masses = aggregate(kernels.upload(vectors), *args, **options)
        return Ragged(to_host(found.values), found.offsets), masses

    def match_there(x, y, *args):
        return greedy_match(*(Ragged(kernels.upload(v.values), v.offsets) for v in (x, y)), *args)

    class ReductionThere:
        def __init__(self, view, out):
            self._out, self._there = out, kernels.upload(out)
            self._reduction = TorchReduction(view, self._there)

        def add(self, layer, hidden):
            self._reduction.add(layer, kernels.upload(hidden))
            self._out[:] = to_host(self._there)

    monkeypatch.setattr(module, "aggregate", aggregate_there)
    monkeypatch.setattr(module, "greedy_match", match_there)
    monkeypatch.setattr(module, "Reduction", ReductionThere)
