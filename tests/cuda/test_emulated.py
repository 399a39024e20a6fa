"""A first look at the CUDA back end; `make test-emulated` runs all of it."""

import json
import subprocess
import sys
from pathlib import Path

import torch

QUICK = "themselves_solve and random or stay_on_the_device or attention_repeats"


def test_the_kernels_run_in_emulation():
    command = [sys.executable, "-m", "pytest", "-p", "tests.cuda.plugin", "-q", "--tb=short"]
    command += ["tests/cuda/on_device", "-k", QUICK]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-6000:] + done.stderr[-2000:]


def test_info_says_that_there_is_no_gpu(cli, monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    assert "there is no GPU" in json.loads(cli("info", "--json").out)["cuda_kernels"]
