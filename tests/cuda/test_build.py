"""When setup.py builds the CUDA extension, and what a failure does."""

import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

pytestmark = pytest.mark.full


@pytest.mark.parametrize(
    ("wanted", "fails", "message"),
    [
        ("", False, "no licence for this"),
        ("1", True, "no licence for this"),
        ("0", False, ""),
        ("yes", True, "give 1 or 0"),
    ],
)
def test_a_broken_nvcc_stops_only_a_build_that_insists(wanted, fails, message, tmp_path):
    nvcc = tmp_path / "bin" / "nvcc"
    nvcc.parent.mkdir()
    nvcc.write_text("#!/bin/sh\necho no licence for this\nexit 1\n")
    nvcc.chmod(0o755)
    stale = tmp_path / "textmetrics" / f"_cuda{sysconfig.get_config_var('EXT_SUFFIX')}"
    stale.parent.mkdir()
    stale.touch()
    done = subprocess.run(
        [sys.executable, "setup.py", "build_cuda", "-b", tmp_path, "-t", tmp_path / "temp"],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"CUDA_HOME": str(tmp_path), "TEXTMETRICS_CUDA": wanted},
        capture_output=True,
        text=True,
    )
    assert bool(done.returncode) == fails
    assert message in done.stderr
    assert ("licence" in done.stderr) == ("licence" in message)
    assert stale.exists() == (wanted == "yes")
