import json
import random

import numpy as np
import pytest

import textmetrics as tm
from tests.support.small.ruber import TOPICS, chats, trained
from textmetrics.embedders.checkpoint import Checkpoint
from textmetrics.training import train
from textmetrics.training.trainers.replies import draw_replies

pytestmark = pytest.mark.filterwarnings("ignore::textmetrics.TextmetricsWarning")
METRICS = ["ruber", "bert_ruber"]


@pytest.fixture
def topic_vectors(tmp_path):
    rng = random.Random(0)
    words = [word for topic in TOPICS for word in topic]
    lines = [f"{word} {' '.join(f'{rng.gauss():.3f}' for _ in range(24))}\n" for word in words]
    (tmp_path / "vectors.txt").write_text("".join(lines))
    return tmp_path / "vectors.txt"


@pytest.mark.parametrize(
    ("metric", "settings"),
    [
        ("ruber", {"steps": 60, "rate": 0.005}),
        ("bert_ruber", {"steps": 100, "rate": 0.003, "identity": 0, "dropout": 0}),
    ],
)
def test_it_learns_which_words_go_together(metric, settings, topic_vectors, tmp_path):
    folder = trained(metric, topic_vectors, tmp_path / "out", 200, batch=32, **settings)
    # The queries share no word with their replies, so only training can have linked them.
    queries = [f"{a} {b} {a}" for a, b, _, _ in TOPICS]
    replies = [f"{c} {d} {d}" for _, _, c, d in TOPICS]
    loaded = tm.load(metric, checkpoint=folder)
    scores = np.array([loaded.score(replies, contexts=[query] * 5).values for query in queries])
    assert scores.diagonal().mean() > scores[~np.eye(5, dtype=bool)].mean() + 0.3
    unknown = loaded.score(["zebra"], contexts=["soup"], references=["soup"])
    assert unknown.flags["empty"][0] and unknown.parts["referenced"][0] == 0


@pytest.mark.parametrize("metric", METRICS)
def test_the_paper_recipe_trains_from_one_command(metric, cli, tiny_model, tmp_path):
    data, out = tmp_path / "chats.jsonl", tmp_path / "out"
    data.write_text("".join(json.dumps(row) + "\n" for row in chats(20)))
    options = "--recipe", "paper", "--encoder", tiny_model("roberta"), "--steps", 1
    done = cli("train", metric, data, "--out", out, *options)
    assert done.status == 0, done.err
    assert "Bounds: referenced" in (out / "card.md").read_text()
    loaded = tm.load(metric, checkpoint=out)
    assert f"pooling={'max_min' if metric == 'ruber' else 'max'}," in loaded.signature
    assert 0 < loaded.score(["new words"], contexts=["soup"]).values[0] < 1


@pytest.mark.parametrize("metric", METRICS)
def test_the_seed_decides_the_checkpoint(metric, topic_vectors, tmp_path):
    first, again, other = (
        Checkpoint.load(trained(metric, topic_vectors, tmp_path / name, seed=seed))
        for name, seed in (("first", 0), ("again", 0), ("other", 1))
    )
    assert first.hash == again.hash
    assert (first.arrays["head/matcher.change"] != other.arrays["head/matcher.change"]).any()


def test_random_replies_are_uniform_and_never_the_true_one():
    rng, training = np.random.default_rng(0), np.arange(6)
    batches = [rng.permutation(6)[:size] for size in (1, 2, 3) * 400]
    drawn = np.concatenate([draw_replies(true, training, 2, rng) for true in batches])
    assert (drawn[:, 0] == np.concatenate(batches)).all()
    assert (drawn[:, 1:] != drawn[:, :1]).all()
    assert np.bincount(drawn[:, 1:].ravel()) == pytest.approx([800] * 6, rel=0.15)
    assert draw_replies(np.array([4, 4]), np.array([4, 4, 5]), 1, rng).tolist() == [[4, 5]] * 2


@pytest.mark.parametrize("reply", ["soup", "zebra {}"])
def test_one_reply_or_only_unknown_words_are_refused(reply, topic_vectors, tmp_path):
    rows = [{"turns": [f"bread {row}", reply.format(row)]} for row in range(20)]
    with pytest.raises(tm.InputError, match="give more varied dialogues"):
        train("ruber", rows, tmp_path / "out", encoder=topic_vectors)


def test_a_huge_network_is_refused_at_once(tmp_path):
    with pytest.raises(tm.InputError, match="at most 4096"):
        train("ruber", chats(20), tmp_path, hidden=10**6)
