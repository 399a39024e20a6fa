"""The package works away from its checkout."""

import json
import os
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

pytestmark = pytest.mark.full

ROOT = Path(__file__).parent.parent


def python(*args, cwd, path=""):
    environment = os.environ | {"PYTHONPATH": str(path)}
    done = subprocess.run([sys.executable, *args], cwd=cwd, env=environment, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()[-4000:]
    return done.stdout.decode()


def shipped(package):
    files = (path for path in package.rglob("*.*") if "__pycache__" not in path.parts)
    return {path.relative_to(package) for path in files if path.suffix != ".so"}


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """The last commit, without whatever else lies in the working tree."""
    if not (ROOT / ".git").exists():
        pytest.skip("not a git checkout")
    folder = tmp_path_factory.mktemp("clone")
    subprocess.run(["git", "clone", "--quiet", ROOT, folder], check=True)
    return folder


def test_installs_and_scores(clone, tmp_path, monkeypatch):
    """From the sdist, of which pip makes a wheel, so that one compilation tries both."""
    monkeypatch.setenv("TEXTMETRICS_CUDA", "0")
    python("-m", "build", "--sdist", "--outdir", "dist", clone, cwd=tmp_path)
    [requirement] = (tmp_path / "dist").iterdir()
    with tarfile.open(requirement) as archive:
        held = {name.partition("/")[2] for name in archive.getnames()}
    assert {str(path.relative_to(clone)) for path in clone.glob("csrc/**/*.*")} <= held
    site = tmp_path / "site"
    install = ["install", "--no-deps", "--no-cache-dir", "--target", site, requirement]
    python("-m", "pip", *install, cwd=tmp_path)
    assert shipped(site / "textmetrics") == shipped(clone / "textmetrics")

    where = "import textmetrics._native as native; print(native.__file__)"
    assert python("-c", where, cwd=tmp_path, path=site).startswith(str(site))
    score = ["score", ROOT / "examples/translations.jsonl", "-m", "moverscore:preset=fast"]
    lines = python(site / "bin/textmetrics", *score, cwd=tmp_path, path=site).splitlines()
    scores = {row["id"]: row["moverscore"] for row in map(json.loads, lines)}
    assert scores["identical"] == pytest.approx(1)
    assert scores["identical"] > scores["paraphrase"] > scores["unrelated"]
