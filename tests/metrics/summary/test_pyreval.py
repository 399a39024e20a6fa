"""PyrEval by hand, and its grouping and assignment against plain searches."""

from itertools import combinations, permutations, product

import numpy as np
import pytest

import textmetrics as tm
from textmetrics.metrics.summary import pyreval
from textmetrics.text.clauses import split_clauses

pytestmark = pytest.mark.filterwarnings("ignore::textmetrics.TextmetricsWarning")


@pytest.mark.parametrize(
    "clauses",
    [
        ["The ferry left very late,", "because fog had closed the port.", "Nobody minded."],
        ["Although it rained all day,", "we walked to the coast;", "the others took a bus."],
        ["At 10:30 Dr. Lee bought apples, pears, and plums."],
        ["It was a small but heavy box."],
        [],
    ],
)
def test_clauses(clauses):
    assert list(split_clauses("  ".join(clauses) + " ...")) == clauses


@pytest.mark.parametrize("seed", range(20))
def test_the_assignment_has_the_most_weight_of_all(seed):
    rng = np.random.default_rng(seed)
    similarity, weights = rng.random((4, rng.integers(2, 6))), rng.integers(1, 5, 5)
    units = [*range(similarity.shape[1]), None, None]

    def merit(pairs):
        kept = [(c, u) for c, u in pairs if u is not None and similarity[c, u] >= 0.5]
        return sum(weights[u] for _, u in kept), sum(similarity[pair] for pair in kept)

    found = pyreval.assign(similarity, weights[: similarity.shape[1]], 0.5)
    assert len(set(found.values())) == len(found)
    assert merit(found.items()) == max(merit(enumerate(each)) for each in permutations(units, 4))


@pytest.mark.parametrize("seed", range(10))
def test_grouping_equals_plain_merging(seed):
    rng = np.random.default_rng(seed)
    vectors, owner = rng.normal(size=(16, 3)), rng.integers(0, 4, 16)
    cosines, units = vectors @ vectors.T, [{clause} for clause in range(16)]
    for i, j in sorted(combinations(range(16), 2), key=lambda pair: -cosines[pair]):
        a, b = (next(unit for unit in units if clause in unit) for clause in (i, j))
        if all(owner[x] != owner[y] and cosines[x, y] >= 0.3 for x, y in product(a, b)):
            units = [unit for unit in units if unit not in (a, b)] + [a | b]
    assert sorted(pyreval.group_clauses(cosines, owner, 0.3)) == sorted(map(sorted, units))


@pytest.fixture
def metric(tmp_path):
    """Each word means itself and nothing else."""
    words = ["fog", "ferry", "late", "bees", "snow", "cats"]
    lines = [
        f"{word} {' '.join(map(str, own))}\n" for word, own in zip(words, np.eye(6), strict=True)
    ]
    (tmp_path / "words.txt").write_text("".join(lines))
    return tm.load("pyreval", encoder=tmp_path / "words.txt")


# The weights: fog 3, ferry 2, late 1, bees 1, snow 1. A reference has 8 // 3 = 2 units.
REFERENCES = ["Fog. Ferry. Late.", "Ferry. Fog. Bees.", "Snow. Fog."]


@pytest.mark.parametrize(
    ("summary", "raw", "quality"),
    [
        ("Fog. Ferry.", 5, 1),
        ("Fog. Fog.", 3, 3 / 5),
        ("Late. Cats. Ferry.", 3, 3 / 6),
        ("Fog. Ferry. Late. Bees. Snow. Cats.", 8, 1),
        # The first clause could take the heaviest unit, which would leave the second none.
        ("Fog fog fog ferry ferry. Fog.", 5, 1),
        ("Cats.", 0, 0),
    ],
)
def test_by_hand(metric, summary, raw, quality):
    scores = metric.score([summary] * 2, references=[REFERENCES, ["", *REFERENCES[::-1]]])
    for name, expected in {"raw": raw, "quality": quality, "coverage": raw / 5}.items():
        assert scores.parts[name].tolist() == [expected] * 2
    assert scores.values.tolist() == [(quality + raw / 5) / 2] * 2


def test_the_thresholds_take_effect(metric):
    def raw(**options):
        references = [["Fog. Ferry late.", "Fog. Ferry."]]
        scores = tm.load(metric.signature, **options).score(["Ferry."], references=references)
        return scores.parts["raw"][0]

    # The two ferry clauses have a cosine of 0.707, and the 83rd percentile is 0.85.
    assert [raw(), raw(sure_similarity=1), raw(sure_similarity=1, percentile=60)] == [2, 1, 2]
    assert raw(sure_similarity=1, percentile=60, min_similarity=0.9) == 1
    with pytest.raises(tm.InputError, match="a number from min_similarity to 1"):
        raw(min_similarity=0.9)


def test_explain_shows_each_clause(metric):
    shown = metric.explain("Cats. Ferry.", reference=REFERENCES)
    assert [(each["unit"], each["weight"]) for each in shown.entries] == [(None, 0), ("Ferry.", 2)]
    assert "raw 2, quality 0.4" in str(shown)


def test_limits(metric):
    with pytest.raises(tm.InputError, match=r"row 1: .* two or more"):
        metric.score(["Fog."] * 2, references=[REFERENCES, ["Fog.", ""]])
    whole = metric.score(["Fog. " * 500 + "Ferry."], references=[REFERENCES])
    assert (whole.parts["raw"][0], whole.flags["truncated"][0]) == (5, False)
    with pytest.raises(tm.InputError, match="more than 2500 clauses"):
        metric.score(["Fog. " * 2501], references=[REFERENCES])
    with pytest.raises(tm.InputError, match="over 10,000 clauses"):
        metric.score(["Fog."], references=[["Fog. " * 500] * 21])


def test_paraphrases_with_the_default_encoder():
    references = [
        "Thick fog delayed the morning ferry. The passengers were given free coffee.",
        "The ferry left late because of fog. A café at the port has reopened.",
        "Fog held up the ferry on Monday. Ticket prices will rise in June.",
    ]
    summaries = ["The ferry was delayed by fog.", "Tickets cost more from June.", "Bees sleep."]
    scores = tm.score("pyreval", summaries, references=[references] * 3)
    assert scores.parts["raw"].tolist() == [3, 1, 0]
