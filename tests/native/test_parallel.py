"""The thread pool, through the transport engine."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from textmetrics import transport

PRELUDE = """
import os, signal, threading
import numpy as np
from textmetrics import transport
costs = np.random.default_rng(0).random((64, 30, 30))
"""


def run(code):
    done = subprocess.run(
        [sys.executable, "-c", PRELUDE + code], capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_concurrent_callers_get_their_own_results():
    batches = np.random.default_rng(0).random((24, 50, 9, 9))
    expected = [transport.emd(batch, threads=1).cost for batch in batches]
    with ThreadPoolExecutor(6) as pool:
        found = list(pool.map(lambda batch: transport.emd(batch, threads=3).cost, batches))
    assert np.array_equal(found, expected)


def test_a_child_forked_in_the_middle_of_a_call_has_a_working_pool():
    code = """
expected = transport.emd(costs, threads=3).cost
def churn():
    while not stop.is_set():
        transport.emd(costs, threads=3)
stop = threading.Event()
threading.Thread(target=churn).start()
for _ in range(5):
    if os.fork() == 0:
        os._exit(int((transport.emd(costs, threads=3).cost != expected).any()))
    print(os.wait()[1])
stop.set()
"""
    assert run(code) == ["0"] * 5


@pytest.mark.parametrize(("count", "threads"), [(1, 1), (4, 3)])
def test_ctrl_c_stops_a_problem_that_would_never_end(count, threads):
    code = f"""
signal.signal(signal.SIGINT, signal.default_int_handler)
threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
try:
    transport.sinkhorn(costs[:{count}], reg=1e-4, tol=0, max_iter=10**15, threads={threads})
except KeyboardInterrupt:
    print("stopped", transport.emd(costs, threads=3).converged.all())
"""
    assert run(code) == ["stopped", "True"]


@pytest.mark.skipif(sys.platform != "linux", reason="counts threads in /proc")
def test_the_pool_keeps_to_the_budget_and_is_reused():
    code = """
before = len(os.listdir("/proc/self/task"))
for threads in (1, 3, 3, 2):
    transport.emd(costs, threads=threads)
    print(len(os.listdir("/proc/self/task")) - before)
"""
    assert run(code) == ["0", "2", "2", "2"]


def test_numpy_input_loads_no_tensor_library():
    code = "import sys; transport.emd(costs); print({'torch', 'numba'} & set(sys.modules))"
    assert run(code) == ["set()"]


def test_the_process_ends_well_while_a_daemon_thread_is_in_a_call():
    code = """
def churn():
    while True:
        transport.emd(costs, threads=1)
        begun.set()
begun = threading.Event()
threading.Thread(target=churn, daemon=True).start()
print(begun.wait())
"""
    assert run(code) == ["True"]
