"""The emulation itself must refuse what a GPU would."""

import ctypes

import pytest


def launch_faulty(emulator, kind=-1, blocks=1, shared=16, stream=0x1000):
    function, out = emulator.shim.shim_launch_faulty, ctypes.c_int()
    function.restype = ctypes.c_char_p
    return function(kind, blocks, shared, stream, ctypes.byref(out)) or out.value


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"kind": 0}, b"thread 32 has left"),
        ({"kind": 1}, b"thread 16 has left"),
        ({"kind": 2}, b"no such lane"),
        ({"kind": 3}, b"divergence"),
        ({"blocks": 0}, b"grid is empty"),
        ({"shared": 50_000}, b"more shared memory"),
        ({"stream": 0}, b"stream"),
    ],
)
def test_the_shim_refuses_what_a_gpu_would_not_run(fault, message, emulator):
    assert message in launch_faulty(emulator, **fault)
    assert launch_faulty(emulator) == 0


def test_a_missing_barrier_shows_in_another_order(emulator):
    emulator.configure("forward")
    assert launch_faulty(emulator, kind=4) == 7
    emulator.configure("backward")
    assert launch_faulty(emulator, kind=4) == -1
