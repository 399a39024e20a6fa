import json
import os
import random
from pathlib import Path
from types import SimpleNamespace

import pytest

from textmetrics import _native
from textmetrics.cli.app import run


@pytest.fixture(params=_native.isa_levels())
def isa(request):
    """Runs the test once at each instruction-set level that this CPU has."""
    before = _native.isa()
    _native.set_isa(request.param)
    yield request.param
    _native.set_isa(before)


@pytest.fixture
def cli(capfd):
    """Run a command line in this process; the result has ``status``, ``out`` and ``err``."""

    def call(*args):
        status = run([str(arg) for arg in args])
        out, err = capfd.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    return call


@pytest.fixture
def toy(monkeypatch, tmp_path):
    """Installs the plug-in metric ``toy``, for child processes too, and works in ``tmp_path``."""
    tests = Path(__file__).parent
    monkeypatch.syspath_prepend(tests / "plugin")
    monkeypatch.setenv("PYTHONPATH", f"{tests / 'plugin'}{os.pathsep}{tests.parent}")
    monkeypatch.chdir(tmp_path)


WORDS = ["the", "a", "cat", "dog", "sat", "ran", "on", "under", "red", "mat", "tree"]


@pytest.fixture
def tiny_vectors(tmp_path):
    """A GloVe file for the words of ``write_corpus``."""
    rng = random.Random(1)
    lines = [f"{word} {' '.join(f'{rng.gauss():.4f}' for _ in range(8))}\n" for word in WORDS]
    (tmp_path / "vectors.txt").write_text("".join(lines))
    return tmp_path / "vectors.txt"


@pytest.fixture
def write_corpus(tmp_path):
    """Write seeded rows of common words as JSON Lines; ``changes`` replaces some candidates."""

    def write(count, changes=None, name="in.jsonl"):
        rng = random.Random(0)
        rows = [
            {
                "id": row,
                "candidate": " ".join(rng.choices(WORDS, k=rng.randrange(7))),
                "references": [" ".join(rng.choices(WORDS, k=5))],
            }
            for row in range(count)
        ]
        for row, candidate in (changes or {}).items():
            rows[row]["candidate"] = candidate
        (tmp_path / name).write_text("".join(json.dumps(row) + "\n" for row in rows))
        return rows

    return write
