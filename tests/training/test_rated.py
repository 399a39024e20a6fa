"""Training ADEM, AutoJudge and the learned reward, and reading ratings."""

import csv
import json

import numpy as np
import pytest
import torch

import textmetrics as tm
from tests.support.small.rated import FILL, PLACES, rated_rows
from textmetrics.embedders.checkpoint import Checkpoint
from textmetrics.nn.bilinear import Bilinear
from textmetrics.training import train
from textmetrics.training.examples.ratings import Rated
from textmetrics.training.recipes.learned_reward import Rivals
from textmetrics.training.trainers.bilinear import balance_lengths

QUICK = {"steps": 2, "checks": 1}


@pytest.fixture(scope="module")
def vectors(tmp_path_factory):
    path, words = tmp_path_factory.mktemp("vectors") / "vectors.txt", [*PLACES, *FILL, "hello"]
    table = np.random.default_rng(0).normal(size=(len(words), 24)).round(3).astype(str)
    path.write_text("".join(f"{w} {' '.join(row)}\n" for w, row in zip(words, table, strict=True)))
    return path


def agreement(name, checkpoint, rows):
    columns = {f"{key}s": [row[key] for row in rows] for key in ("candidate", "context", "source")}
    metric = tm.load(name, checkpoint=checkpoint)
    values = metric.score(**columns, references=[row["references"] for row in rows]).values
    ratings = [row["human"]["quality"] for row in rows]
    return np.corrcoef(values, ratings)[0, 1], values.mean()


def reversed_rows(count, seed):
    """Similar texts are rated low, which no untrained head would guess."""
    return [
        r | {"human": {"quality": 60 - 10 * r["human"]["quality"]}} for r in rated_rows(count, seed)
    ]


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("adem", []),
        ("autojudge", []),
        ("learned_reward", ["--set", "rate=0.003"]),
        ("learned_reward", ["--set", "rate=0.003", "--set", "loss=regression"]),
    ],
)
def test_it_learns(name, settings, vectors, cli, tmp_path):
    data, unseen = tmp_path / "rated.jsonl", reversed_rows(200, 1)
    data.write_text("".join(json.dumps(row) + "\n" for row in reversed_rows(800, 0)))
    for steps in (1, 300):
        command = ["train", name, data, "--out", tmp_path / str(steps), "--encoder", vectors]
        result = cli(*command, "--steps", steps, "--set", "checks=2", *settings)
        assert result.status == 0, result.err
    assert agreement(name, tmp_path / "1", unseen)[0] < 0.3
    correlation, mean = agreement(name, tmp_path / "300", unseen)
    assert correlation > 0.7
    # Preferences have no scale; the others predict on the file's own, 10 to 50.
    if Checkpoint.load(tmp_path / "300").settings.get("loss") != "preference":
        assert 15 < mean < 45


def test_adem_starts_from_principal_components_and_the_identity():
    random = np.random.default_rng(0)
    sides = random.normal(size=(3, 40, 6)) * [5, 4, 3, 1, 0.5, 0.1] + 2
    head, tensors = Bilinear(6, 3, 2), list(torch.tensor(sides).float())
    head.start_from(tensors, torch.tensor([1.0, 2.0, 5.0]))
    centred = sides - sides.mean((0, 1))
    response, context, reference = centred @ np.linalg.svd(centred.reshape(-1, 6))[2][:3].T
    bracket = (context * response + reference * response).sum(1)
    expected = 3 + 4 * (bracket - bracket.mean()) / np.ptp(bracket)
    np.testing.assert_allclose(head(*tensors).detach(), expected, atol=1e-4)
    assert head.norms().item() == pytest.approx(2 * 3**0.5)


def test_after_oversampling_length_does_not_predict_the_rating():
    random = np.random.default_rng(0)
    ratings = random.integers(1, 6, 2000)
    lengths = random.integers(1, 30, 2000) + ratings * random.integers(0, 6, 2000)
    examples = [Rated("a " * n, r, {}, "") for n, r in zip(lengths, ratings, strict=True)]
    chosen = balance_lengths(examples, random)
    assert set(chosen) == set(range(2000))
    assert np.corrcoef(lengths, ratings)[0, 1] > 0.25
    assert abs(np.corrcoef(lengths[chosen], ratings[chosen])[0, 1]) < 0.1


def test_rivals_are_all_the_differently_rated_summaries_of_the_source():
    random = np.random.default_rng(0)
    sources, ratings = random.integers(0, 12, 40), random.integers(0, 3, 40)
    pairs = zip(sources, ratings, strict=True)
    rivals = Rivals([Rated("a", r, {"sources": (str(s),)}, "") for s, r in pairs])
    expected = np.argwhere((sources[:, None] == sources) & (ratings[:, None] != ratings))
    own = rivals.contested.repeat(200)
    assert set(zip(own, rivals.draw(own, random), strict=True)) == set(map(tuple, expected))


def test_a_linear_reward_ranks_without_the_document(vectors, tmp_path):
    train("learned_reward", rated_rows(24), tmp_path, encoder=vectors, hidden=0, **QUICK)
    metric = tm.load("learned_reward", checkpoint=tmp_path)
    values = metric.score(["river", "garden"] * 2, sources=["old"] * 2 + ["school"] * 2).values
    assert values[0] - values[1] == pytest.approx(values[2] - values[3], abs=1e-5)


def test_without_pairs_the_reward_is_learnt_by_regression(vectors, tmp_path):
    rows = rated_rows(80)[::4]
    train("learned_reward", rows, tmp_path / "auto", encoder=vectors, **QUICK)
    assert Checkpoint.load(tmp_path / "auto").settings["loss"] == "regression"
    with pytest.raises(tm.InputError, match="loss=regression"):
        train("learned_reward", rows, tmp_path, encoder=vectors, loss="preference", **QUICK)


def test_a_table_with_gaps_and_one_context(vectors, cli, tmp_path):
    rows = [[row["candidate"], "hello", row["human"]["quality"]] for row in rated_rows(20)]
    rows[0][0], rows[1][2] = "", ""
    with (tmp_path / "in.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["candidate", "context", "stars"], *rows])
    command = ["train", "autojudge", tmp_path / "in.csv", "-o", tmp_path, "--encoder", vectors]
    assert "--human" in cli(*command).err
    result = cli(*command, "--human", "stars", "--steps", 2)
    assert result.status == 0, result.err
    assert "left out 2 of the 20 rows" in result.err
    assert "`stars`" in (tmp_path / "card.md").read_text()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"human": {"quality": 1, "fluency": 2}}, "quality, fluency; choose one with --human"),
        ({"human": {"quality": 3}}, "nothing to learn"),
        ({"human": {"quality": "good"}}, "row 0.*not a finite number"),
        ({"human": {"quality": 1e30}}, "row 0.*rescale"),
        ({"candidate": ["a", "b"]}, "row 0.*candidate"),
        ({"candidate": ""}, "0 usable rows"),
        ({"candidate": "old", "context": "the", "references": "we"}, "beta is 0"),
        ({"candidate": "old", "context": "old", "references": "old"}, "beta is 0"),
    ],
)
def test_bad_data_is_refused(change, message, vectors, tmp_path):
    with pytest.raises(tm.InputError, match=message):
        train("adem", [row | change for row in rated_rows(24)], tmp_path, encoder=vectors, **QUICK)
