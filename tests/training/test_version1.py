"""Files of format version 1 still open. The shipped checkpoints stand for the other metrics."""

import logging
import shutil
from pathlib import Path

import pytest
import torch

import textmetrics as tm
from textmetrics.embedders.checkpoint import SHIPPED, Checkpoint
from textmetrics.nn.fit import Schedule, fit
from textmetrics.training import train
from textmetrics.training.job import Job
from textmetrics.training.settings import Settings

FOLDER = Path(__file__).parent / "version1"
ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    ("kind", "expected"),
    [("adem", 3.96282), ("autojudge", 3.88679), ("learned_reward", 1.09685), ("bleurt", 2.07073)],
)
def test_a_checkpoint_keeps_its_numbers(kind, expected):
    metric = tm.load(kind, checkpoint=FOLDER / f"{kind}.safetensors")
    fields = {
        "references": ["the river"],
        "sources": ["a small river"],
        "contexts": ["the old river"],
    }
    found = metric.score(["we saw the river"], **fields).values[0]
    # bleurt's fixture divides a feature by 3e-5, which shows how each instruction set rounds.
    assert found == pytest.approx(expected, abs=5e-4 if kind == "bleurt" else 1e-4)


def test_a_stopped_run_goes_on(tmp_path):
    def run(state, start):
        network = torch.nn.Linear(1, 1)
        for weight in network.parameters():
            weight.data.fill_(start)
        schedule = Schedule(4, 2, 0.1, 0.1, 0, 0, 1, checks=2, patience=2, seed=0)
        loss = lambda *_: (network(torch.ones(1)) - 1).square().sum()  # noqa: E731
        fit(network, 4, loss, lambda: -network.bias.item(), schedule, Path(state))
        return network.bias.item()

    stopped = shutil.copy(FOLDER / "state.safetensors", tmp_path)
    assert run(stopped, 99) == pytest.approx(run(tmp_path / "fresh", 0))


def test_a_stopped_folder_is_still_taken_for_its_run(tmp_path, monkeypatch, caplog):
    """A new setting must not change what names the run, or users would lose their work."""
    monkeypatch.chdir(shutil.copytree(FOLDER / "stopped", tmp_path / "copy"))
    with caplog.at_level(logging.INFO):
        train("adem", "rows.jsonl", "out", encoder="vectors.txt", steps=4, checks=2, dimensions=2)
    assert "resuming after step 2" in caplog.text


def test_what_a_run_prepared_is_not_made_again():
    job = Job(Settings(), None, None, FOLDER / "prepared-", "cpu", 1)
    assert job.remember("words", pytest.fail) == {"café": [1, 0.5]}


@pytest.mark.parametrize("path", sorted(SHIPPED.glob("*.safetensors")), ids=lambda path: path.stem)
def test_a_shipped_checkpoint_is_small_and_has_its_card_and_terms(path):
    checkpoint = Checkpoint.load(path)
    assert path.stat().st_size <= 16_000_000
    assert checkpoint.hash in path.with_suffix(".md").read_text("utf-8")
    assert path.stem in (ROOT / "NOTICE").read_text("utf-8")
    assert checkpoint.header["encoder"]["revision"] and '"/' not in repr(checkpoint.header).replace(
        "'", '"'
    )
