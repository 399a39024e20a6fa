import json
from pathlib import Path

import pytest

from benchmarks.serve.serving import served
from textmetrics.rewards import Client

TOKEN = "open-sesame"
SPECS = ["toy", "bleu", "rouge1:name=overlap", "moverscore:preset=fast,idf=references"]


@pytest.fixture(autouse=True)
def no_token_is_set(monkeypatch):
    monkeypatch.delenv("TEXTMETRICS_TOKEN", raising=False)


@pytest.fixture(scope="package")
def url():
    reward = json.dumps({"spec": ["bleu", "overlap"], "weights": [1, 2]})
    limits = ["--max-body-bytes", 20_000, "--max-rows", 8, "--max-queue", 8]
    with pytest.MonkeyPatch.context() as patch:
        tests = Path(__file__).parents[1]
        patch.setenv("PYTHONPATH", f"{tests / 'plugin'}:{tests.parent}")
        metrics = [f"--metric={spec}" for spec in SPECS]
        with served(*metrics, "--reward", reward, "--token", TOKEN, *limits) as (_, url):
            patch.undo()
            yield url


@pytest.fixture
def client(url):
    return Client(url, token=TOKEN)
