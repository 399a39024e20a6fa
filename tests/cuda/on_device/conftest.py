"""What only the CUDA back end has. These tests need plugin.py, and run in emulation or on a GPU."""

import os

import pytest

from textmetrics.core import cuda


@pytest.fixture(scope="session")
def tiny_model(tiny_model):
    """A GPU machine may have no network, and none of the tokenizers in its cache."""

    def save(kind):
        try:
            return tiny_model(kind)
        except OSError:
            if not os.environ.get("HF_HUB_OFFLINE"):
                raise
            pytest.skip("the tokenizer is not in the cache")

    return save


@pytest.fixture
def launches(monkeypatch):
    """The name of each launch."""
    names, launch = [], cuda.Kernels.launch

    def recording(kernels, name, **fields):
        names.append(name)
        launch(kernels, name, **fields)

    monkeypatch.setattr(cuda.Kernels, "launch", recording)
    return names


@pytest.fixture
def unopened(monkeypatch):
    """As in a new process."""
    monkeypatch.setattr(cuda, "_devices", {})
    monkeypatch.setattr(cuda, "_warned", set())
