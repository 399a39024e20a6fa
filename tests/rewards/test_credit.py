import numpy as np
import ot
import pytest
from tokenizers import Tokenizer

import textmetrics as tm
from tests.support.samples import CANDIDATES, REFERENCES
from textmetrics.rewards import Reward


def tokens(text, credit):
    return [text[start:stop] for start, stop in credit.offsets]


def test_costs_are_the_rows_of_pots_plan(tiny_vectors):
    table = {
        w: np.array(v, float) for w, *v in map(str.split, tiny_vectors.read_text().splitlines())
    }
    text, reference = "the red  cat ran unknown", "dog sat under tree"
    reward = Reward("wmd", encoder=tiny_vectors, bounds=(0, 9), unknown="ignore")
    (credit,) = reward.credit(None, [text], reference=[reference])
    x, y = (np.array([table[w] for w in t.split()]) for t in ("red cat ran", "dog sat tree"))
    costs = ot.dist(x, y, metric="euclidean")
    assert tokens(text, credit) == text.split()
    assert credit.costs == pytest.approx([0, *(ot.emd([], [], costs) * costs).sum(1), 0], abs=1e-5)


@pytest.mark.parametrize(
    ("spec", "kind", "distance_of"),
    [
        ("moverscore:preset=v1,ngram=2", "bert", lambda score: 1 - score),
        ("moverscore:preset=v1,solver=sinkhorn,reg=0.2", "bert", lambda score: 1 - score),
        ("moverscore:preset=v2,multi_reference=max", "roberta", lambda score: 1 / score - 1),
        ("moverscore:brevity=0", "deberta-v2", lambda score: 2 * (1 - score)),
        ("smd", "bert", lambda score: score),
        ("swms:multi_reference=max", "bert", lambda score: -np.log(score)),
    ],
)
@pytest.mark.filterwarnings("ignore::textmetrics.TextmetricsWarning")
def test_credit_sums_to_the_distance_behind_the_score(tiny_model, spec, kind, distance_of):
    metric = tm.load(spec, encoder=tiny_model(kind))
    references = [[own, REFERENCES[0]] for own in REFERENCES]
    credits = Reward(metric, bounds=(0, 1)).credit(None, CANDIDATES, reference=references)
    expected = distance_of(metric.score(CANDIDATES, references=references).values)
    assert [credit.distance for credit in credits] == pytest.approx(expected, rel=1e-5)
    for text, credit in zip(CANDIDATES, credits, strict=True):
        assert credit.costs.sum() == pytest.approx(credit.distance, rel=1e-12)
        assert credit.costs.min() >= 0
        assert 0 <= credit.offsets.min() <= credit.offsets.max() <= len(text)


def test_offsets_count_in_the_completion_as_it_was_given(fast):
    text = "<think>😀 \ud83d\ude00</think>\n The ferry<pad> was purple.</s>"
    chat = [{"role": "assistant", "content": text}]
    found = Reward(fast).credit(
        None, [chat, "", "...", "late"], reference=["The ferry was late."] * 3 + [None]
    )
    assert found[1:] == [None] * 3
    assert tokens(text, found[0]) == ["The", "ferry", "was", "purple", "."]
    assert found[0].costs.argmax() == 3


def test_offsets_around_a_gap_with_pieces_that_hold_their_space(tiny_model):
    text = "The ferry<think>no</think>was late"
    reward = Reward("moverscore", encoder=tiny_model("deberta-v2"))
    (credit,) = reward.credit(None, [text], reference=["It was late"])
    assert "".join(tokens(text, credit)).replace(" ", "") == "Theferrywaslate"


def test_spread_onto_a_policys_tokens(fast):
    text = "<think>Hm.</think> The hovercraft was late."
    (credit,) = Reward(fast).credit(None, [text], reference=["The ferry was late."])
    offsets = Tokenizer.from_pretrained("FacebookAI/roberta-base").encode(text).offsets
    shares = credit.spread(offsets)
    assert shares.sum() == pytest.approx(credit.distance)
    assert all(start > 17 for (start, _), share in zip(offsets, shares, strict=True) if share)
    assert credit.spread([(0, 0), (0, 3)]).tolist() == pytest.approx([0, credit.distance])
    with pytest.raises(tm.InputError, match="spans"):
        credit.spread([])


def test_what_has_no_plan_is_refused(fast):
    debiased = "moverscore:preset=fast,solver=sinkhorn,debias=true"
    for spec, message in (("chrf", "no transport"), ([fast, "chrf"], "sum"), (debiased, "debias")):
        with pytest.raises(tm.InputError, match=message):
            Reward(spec).credit(None, ["a"], reference=["a"])
