import json
import logging
import signal
import subprocess
import sys

import filelock
import pytest
import torch

import textmetrics as tm
from tests.support.small.grade import SMALL, dialogues
from textmetrics.embedders.checkpoint import Checkpoint
from textmetrics.nn.fit import Schedule, fit
from textmetrics.training import train


@pytest.fixture
def command(tiny_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "d.jsonl").write_text("".join(json.dumps(row) + "\n" for row in dialogues(30)))
    changes = [f"--set={key}={value}" for key, value in SMALL.items()]
    return [
        "train",
        "grade",
        "d.jsonl",
        "--graph=none",
        "--threads=1",
        f"--encoder={tiny_model('bert')}",
        *changes,
    ]


def test_a_killed_run_resumes_to_the_same_checkpoint(command, cli, pytestconfig, monkeypatch):
    command += ["--steps=40", "--set=checks=8", "--set=patience=9", "--set=dropout=0.1"]
    monkeypatch.setenv("PYTHONPATH", str(pytestconfig.rootpath))
    with subprocess.Popen(
        [sys.executable, "-m", "textmetrics", *command, "--out=a"],
        stderr=subprocess.PIPE,
        text=True,
    ) as child:
        next(line for line in child.stderr if "validation" in line)
        child.kill()
    assert child.returncode == -signal.SIGKILL
    with pytest.raises(tm.InputError, match="not finished"):
        tm.load("grade", checkpoint="a", graph="none")
    assert "--overwrite" in cli(*command, "--out=a", "--seed=1").err
    assert "resuming after step" in cli(*command, "--out=a").err
    assert cli(*command, "--out=b", "-q").err == ""
    assert Checkpoint.load("a").hash == Checkpoint.load("b").hash


def test_a_finished_run_is_kept_unless_told_otherwise(command, cli, tmp_path):
    command += ["--steps=1", "--out=a"]
    assert cli(*command).status == 0
    first = Checkpoint.load("a").hash
    assert not list(tmp_path.glob("a/state-*")) and first in (tmp_path / "a/card.md").read_text()
    assert "finished already" in cli(*command).err
    assert cli(*command, "--seed=1").status == 2
    with filelock.FileLock("a/.lock"):
        assert "another run is training" in cli(*command, "--overwrite").err
    assert cli(*command, "--seed=1", "--overwrite").status == 0
    assert Checkpoint.load("a").hash != first


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("--set=margn=1", "did you mean 'margin'"),
        ("--set=batch=0", "batch='0' is not valid"),
        ("--set=negatives=easy", "one of hard, lexical"),
        ("--set=warmup=2", "a share from 0 to 1"),
        ("--set=max_tokens=9999", "from 8 to 512"),
        ("--set=graph_branch=false", "has no effect with graph_branch=false"),
        ("--column=contxt=a", "did you mean 'context'"),
        ("--human=overall", "no option 'human'"),
        ("--recipe=large", "one of matching, small, paper"),
        ("--device=cuda:99", "give device=cpu"),
        ("--set=rate=1e38", "diverged"),
        ("--column=text=nothing", "no column 'nothing'"),
    ],
)
def test_bad_settings_are_refused(command, cli, more, message):
    result = cli(*command, "--steps=5", "--out=a", more)
    assert result.status == 2 and message in result.err


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (['{"turns": ["a", "b"]}', '{"turns": ["a", 3]}'], "d.jsonl, line 2: an entry of turns"),
        (['{"turns": ["alone"]}'], "no dialogue of two turns"),
        (['{"turns": ["a", "b"]}'], "at least two"),
        (['{"other": 1}'], "--column text=NAME"),
    ],
)
def test_bad_data_is_refused(command, cli, tmp_path, lines, message):
    (tmp_path / "d.jsonl").write_text("\n".join(lines))
    result = cli(*command, "--out=a")
    assert result.status == 2 and message in result.err


def test_training_leaves_the_callers_state_alone(tiny_model, tmp_path):
    before = torch.random.get_rng_state(), torch.get_num_threads()
    rows = [{"context": row["turns"][:2], "response": row["turns"][2]} for row in dialogues(20)]
    with torch.no_grad():
        out = train(
            "grade",
            rows,
            tmp_path,
            **SMALL,
            encoder=tiny_model("bert"),
            graph="none",
            steps=1,
            threads=1,
        )
    tm.load("grade", checkpoint=out, graph="none")
    assert (torch.random.get_rng_state() == before[0]).all() and torch.get_num_threads() == before[
        1
    ]


def test_the_loop_stops_early_and_returns_to_the_best_check(tmp_path, caplog):
    network, errors, seen = torch.nn.Linear(1, 1), iter([3, 1, 2, 2, 0]), []

    def validate():
        seen.append(network.bias.item())
        return next(errors)

    schedule = Schedule(10, 2, 0.1, 0.1, 0, 0, 1, checks=10, patience=2, seed=0)
    with caplog.at_level(logging.INFO):
        checks = fit(network, 5, lambda *_: network.bias.sum(), validate, schedule, tmp_path / "s")
    assert checks == [(1, 3), (2, 1), (3, 2), (4, 2)] and "stopped early" in caplog.text
    assert network.bias.item() == seen[1] != seen[3]


def test_a_changed_graph_is_another_run(command, cli, tmp_path):
    command = [word.replace("graph=none", "graph=g") for word in command] + ["--steps=1", "--out=a"]
    for edge, status in (("IsA\tdog\tpet\n", 0), ("IsA\tcat\tpet\n", 2)):
        (tmp_path / "e.tsv").write_text(edge)
        cli("graph", "build", "e.tsv", "--out=g")
        assert cli(*command).status == status
