import numpy as np
import pytest
import torch

import textmetrics as tm
from tests.support.samples import CANDIDATES, REFERENCES
from tests.support.small.rated import rated_rows
from textmetrics.core.ragged import Ragged
from textmetrics.embedders.checkpoint import Checkpoint
from textmetrics.embedders.reader import read_together
from textmetrics.evaluation import correlate
from textmetrics.nn.plan_head import PlanHead
from textmetrics.training import train

pytestmark = pytest.mark.filterwarnings("ignore::textmetrics.TextmetricsWarning")


@pytest.fixture
def tiny(tiny_model):
    return {"encoder": tiny_model("bert"), "depth": 1, "tuned_layers": 1, "rank": 4, "checks": 1}


@torch.no_grad()
def test_the_compiled_head_is_the_one_that_was_trained(isa):
    metric = tm.load("moverscore:preset=tuned,dtype=float32")
    texts, count = [*CANDIDATES, *REFERENCES], len(CANDIDATES)
    (embedded,) = read_together([metric.reader], [texts], [[0] * len(texts)], 0, 1)
    kept = ~metric.reader.tokenizer.is_frame(embedded.ids)
    checkpoint = Checkpoint.load(tm.embedders.checkpoint.SHIPPED / "moverscore-v1.safetensors")
    surprisals = checkpoint.part("head")["surprisals"][:, 0].astype("f")
    head = PlanHead(metric.reader.width, surprisals, checkpoint.settings["wording"])
    checkpoint.restore(head)
    ids, pairs = embedded.ids.select(kept), np.arange(2 * count).reshape(2, -1).T.copy()
    penalties = head(torch.tensor(embedded.vectors[embedded.rows[kept]]), ids, pairs)[0].numpy()
    sums = Ragged(penalties, np.r_[0, ids.lengths[pairs].sum(axis=1).cumsum()]).sums()
    expected = np.where(np.equal(CANDIDATES, REFERENCES), 1, 1 / (1 + sums))
    found = metric.score(CANDIDATES, references=REFERENCES).values
    np.testing.assert_allclose(found, expected, atol=2e-3)


def test_it_learns_ratings(tiny, tmp_path):
    settings = {"edits": 0, "steps": 40, "rate": 0.003, "encoder_rate": 0.003}
    folder = train("moverscore", rated_rows(200), tmp_path, **tiny, **settings)
    metric = tm.load("moverscore", checkpoint=folder)
    assert correlate(rated_rows(60, 1), metric, human="quality").figure("pearson").value > 0.6


def test_it_learns_preferences_against_its_start(tmp_path):
    """This user wants the place left out."""
    things = [
        "key",
        "hat",
        "book",
        "ball",
        "coat",
        "cup",
        "map",
        "pen",
        "box",
        "bag",
        "lamp",
        "ring",
    ]
    rows = [
        {
            "reference": f"Anna found the {thing} in the garden.",
            "chosen": f"Anna found the {thing}.",
            "rejected": f"In the garden, Anna found the {thing}.",
        }
        for thing in things
    ]
    unseen = [rows[0][key].replace("key", "shoe") for key in ("reference", "chosen", "rejected")]
    folder = train("moverscore", rows, tmp_path, edits=0, steps=12, checks=1, rate=0.002)
    before, after = (
        tm.load("moverscore:preset=tuned", **own).pairwise(unseen[1:], unseen[:1])[:, 0]
        for own in ({}, {"checkpoint": folder})
    )
    assert before[0] < before[1] and after[0] > after[1]


def test_a_teacher_adds_pairs_and_needs_a_finite_range(tiny, tmp_path):
    def run(name, **settings):
        return train("moverscore", rated_rows(24), tmp_path / name, steps=1, **tiny, **settings)

    taught, plain = run("taught", teacher="chrf"), run("plain")
    assert "Teacher: `chrf:" in (taught / "card.md").read_text("utf-8")
    heads = [Checkpoint.load(folder).part("head")["token.weight"] for folder in (taught, plain)]
    assert (heads[0] != heads[1]).any()
    with pytest.raises(tm.InputError, match="no finite range"):
        run("refused", teacher="wmd")
