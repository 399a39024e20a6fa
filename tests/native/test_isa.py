import os
import subprocess
import sys

import pytest

from textmetrics import _native


def level_under(value):
    code = "from textmetrics import _native; print(_native.isa())"
    env = {**os.environ, "TEXTMETRICS_ISA": value}
    return subprocess.run([sys.executable, "-c", code], env=env, capture_output=True, text=True)


def test_the_fastest_level_is_the_default():
    assert level_under("").stdout.strip() == _native.isa_levels()[-1]


def test_the_environment_forces_a_level(isa):
    assert level_under(isa).stdout.strip() == _native.isa() == isa


@pytest.mark.parametrize("name", ["sse9", "avx2" if "neon" in _native.isa_levels() else "neon"])
def test_a_level_that_cannot_run_is_refused(name):
    assert f"InputError: TEXTMETRICS_ISA={name} is not" in level_under(name).stderr
