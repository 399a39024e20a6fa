import json
import warnings

import numpy as np
import pytest

import textmetrics as tm
from tests.support.samples import CANDIDATES, REFERENCES
from tests.support.small.ruber import trained
from textmetrics.embedders.checkpoint import SHIPPED, Checkpoint
from textmetrics.metrics.dialogue import ruber

pytestmark = pytest.mark.filterwarnings("ignore::textmetrics.TextmetricsWarning")
TURNS, REPLY = ["skipped turn", "the train is late", "is there soup?"], "bread and cheese"
REFERENCE = "dinner is at the station"
CONTEXTS = [[text, "what happened?"] for text in REFERENCES[::-1]]


@pytest.fixture(scope="module", params=["ruber", "bert_ruber"])
def load(request, small_options):
    return lambda **options: tm.load(request.param, **small_options(request.param), **options)


def score(metric, references=REFERENCES):
    return metric.score(CANDIDATES, contexts=CONTEXTS, references=references)


def cosine(a, b):
    return a @ b / np.linalg.norm(a) / np.linalg.norm(b)


def head_of(folder):
    return {key: a.astype(np.float64) for key, a in Checkpoint.load(folder).part("head").items()}


def match(head, identity, q, r):
    matrix = identity * np.eye(len(q)) + head["matcher.change"]
    x = np.r_[q, q @ matrix @ r, r]
    for layer in (0, 2, 4, 7):
        x = head[f"matcher.layers.{layer}.weight"] @ x + head[f"matcher.layers.{layer}.bias"]
        x = np.tanh(x) if layer < 7 else 1 / (1 + np.exp(-x))
    return x


@pytest.mark.parametrize("tune_words", [False, True])
def test_ruber_equals_pytorchs_own_bidirectional_gru(tiny_model, tmp_path, tune_words):
    import torch
    from transformers import AutoModel, AutoTokenizer

    encoder = tiny_model("bert")
    folder = trained("ruber", encoder, tmp_path, tune_words=tune_words, rate=0.01, identity=2)
    head, tuned = head_of(folder), Checkpoint.load(folder).arrays["words/tuned"].tolist()
    table = AutoModel.from_pretrained(encoder).get_input_embeddings().weight.detach().numpy()
    tokenizer = AutoTokenizer.from_pretrained(encoder)

    def ids(text):
        return tokenizer(text, add_special_tokens=False)["input_ids"]

    def read(side, text):
        inputs = head["scale"] * table[ids(text)] @ head[f"{side}.projection.weight"].T
        if tune_words:
            changes = head[f"{side}.changes"]
            assert changes[1:].any() and not changes[0].any()
            inputs += changes[[tuned.index(i) + 1 if i in tuned else 0 for i in ids(text)]]
        gru = torch.nn.GRU(12, 8, bidirectional=True).double()
        for name, weight in gru.named_parameters():
            key = f"{side}.cells.{int(name.endswith('reverse'))}.{name.partition('_l0')[0]}"
            weight.data = torch.tensor(head[key])
        return gru(torch.tensor(inputs))[1].detach().numpy().ravel()

    # Beside longer and shorter rows, which padding would show.
    scores = tm.load("ruber", checkpoint=folder).score(
        ["yes", REPLY, CANDIDATES[0]],
        contexts=[CONTEXTS[0], TURNS, "hi"],
        references=[REFERENCE] * 3,
    )
    expected = match(head, 2, read("query_gru", " ".join(TURNS[1:])), read("reply_gru", REPLY))
    assert scores.parts["unreferenced"][1] == pytest.approx(expected[0], abs=1e-5)
    pooled = (np.r_[table[ids(t)].max(0), table[ids(t)].min(0)] for t in (REPLY, REFERENCE))
    assert scores.parts["referenced"][1] == pytest.approx(cosine(*pooled), abs=1e-6)


def test_bert_ruber_equals_the_formula_over_transformers(tiny_model, tmp_path):
    from transformers import AutoModel, AutoTokenizer

    encoder = tiny_model("bert")
    folder = trained("bert_ruber", encoder, tmp_path, pooling="max", layer=2, rate=0.01)
    model, tokenizer = AutoModel.from_pretrained(encoder), AutoTokenizer.from_pretrained(encoder)
    head = head_of(folder)

    def pooled(text):
        states = model(**tokenizer(text, return_tensors="pt"), output_hidden_states=True)
        return states.hidden_states[2][0].detach().numpy().max(0)

    def unit(vector):
        return vector / np.linalg.norm(vector)

    earlier, last, reply = (unit(pooled(text) - head["centre"]) for text in (*TURNS[1:], REPLY))
    expected = match(head, 10, unit(earlier / 2 + last), reply)
    for dtype, close in (("float32", 1e-4), ("int8", 0.03)):
        metric = tm.load("bert_ruber", checkpoint=folder, dtype=dtype)
        parts = metric.score([REPLY], contexts=[TURNS], references=[REFERENCE]).parts
        assert parts["unreferenced"] == pytest.approx(expected, abs=close)
        referenced = cosine(pooled(REPLY), pooled(REFERENCE))
        assert parts["referenced"] == pytest.approx([referenced], abs=close)


def test_the_four_blends_scale_between_the_bounds_and_clip(load):
    parts = score(load()).parts
    bounds = np.concatenate([np.quantile(part, [0.2, 0.8]) for part in parts.values()])
    a, b = (
        np.interp(part, ends, [0, 1])
        for part, ends in zip(parts.values(), bounds.reshape(2, 2), strict=True)
    )
    blends = {
        "arithmetic": (a + b) / 2,
        "geometric": (a * b) ** 0.5,
        "min": np.where(a < b, a, b),
        "max": np.where(a < b, b, a),
    }
    for blend, expected in blends.items():
        metric = tm.load(load(blend=blend, bounds=bounds).signature)
        np.testing.assert_allclose(score(metric).values, expected, atol=1e-9)


def test_the_default_is_the_mean_within_the_checkpoints_bounds(load, small_options):
    metric = load()
    stored = Checkpoint.load(small_options(metric.kind)["checkpoint"]).header["bounds"]
    assert metric.signature == load(blend="arithmetic", bounds=stored).signature
    assert stored[0] < stored[1] == 1 and 0 < stored[2] < stored[3] < 1


def test_equal_bounds_give_a_half_and_a_warning(load):
    with pytest.warns(tm.TextmetricsWarning, match="counts as 0.5"):
        metric = load(bounds=[0.9, 0.9, 0.2, 0.2])
    assert (score(metric).values == 0.5).all()


def test_without_references_it_gives_the_unreferenced_score_and_says_so(load):
    whole = score(load())
    assert not whole.flags["unreferenced"].any()
    with pytest.warns(tm.TextmetricsWarning, match="8 of 8 rows have no reference"):
        alone = score(load(), None)
    assert alone.flags["unreferenced"].all() and np.isnan(alone.parts["referenced"]).all()
    assert (alone.values == whole.parts["unreferenced"]).all()
    with warnings.catch_warnings(action="error"):
        assert (score(load(blend="unreferenced")).values == alone.values).all()


def test_rows_with_and_without_references_share_a_call(load, monkeypatch):
    metric = load(bounds=[0, 1, 0, 1])
    whole = score(metric)
    monkeypatch.setattr(ruber, "_CHUNK_CHARACTERS", 700)
    with pytest.warns(tm.TextmetricsWarning, match="3 of 8 rows have no reference"):
        mixed = score(metric, [None, [], float("nan"), *REFERENCES[3:]])
    assert mixed.flags["unreferenced"].tolist() == [True] * 3 + [False] * 5
    expected = np.r_[whole.parts["unreferenced"][:3], whole.values[3:]]
    np.testing.assert_allclose(mixed.values, expected, atol=1e-5)


def test_a_file_may_have_references_in_some_rows(cli, small_options, tmp_path):
    row = {"candidate": REPLY, "context": TURNS}
    rows = [row, row | {"references": [REFERENCE]}, row | {"references": None}]
    (tmp_path / "in.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    spec = f"ruber:checkpoint={small_options('ruber')['checkpoint']}"
    done = cli("score", tmp_path / "in.jsonl", "-m", spec)
    found = [json.loads(line) for line in done.out.splitlines()]
    assert [row["ruber.flags"] for row in found] == [["unreferenced"], [], ["unreferenced"]]
    assert found[0]["ruber.referenced"] is None
    assert "2 of 3 rows are flagged 'unreferenced'" in done.err


def test_the_best_reference_counts_and_an_empty_one_is_a_gap(load):
    references = [REFERENCE, ["", REFERENCE], [REFERENCE, REPLY], ["", "?"]]
    scores = load().score([REPLY] * 4, contexts=[TURNS] * 4, references=references)
    one = scores.parts["referenced"][0]
    assert scores.parts["referenced"] == pytest.approx([one, one, 1, 0])
    assert scores.flags["empty"].tolist() == [False, False, False, True]


@pytest.mark.parametrize("blend", ["max", "arithmetic"])
def test_an_empty_reply_or_context_scores_zero(load, blend):
    scores = load(blend=blend, bounds=[-1, 1, 0, 1]).score(
        ["...", REPLY, REPLY, REPLY],
        contexts=[TURNS, ["", " "], TURNS, [*TURNS, ""]],
        references=[REPLY] * 4,
    )
    assert scores.flags["empty"].tolist() == [True, True, False, False]
    assert scores.values[:2].tolist() == [0, 0]
    assert scores.values[3] == pytest.approx(scores.values[2], abs=1e-6)


def test_case_and_spacing_change_nothing(load):
    texts = [
        "I don't know, it's $3.50.",
        "i do n't know , it 's $ 3.50 .",
        "I DON ’ T know,it's $3.50.",
    ]
    scores = load().score(texts, contexts=texts[::-1], references=texts[1:] + texts[:1])
    assert np.ptp(scores.values) < 1e-4 and scores.parts["referenced"] == pytest.approx(1)


def test_a_long_turn_keeps_its_end_or_is_refused(load):
    end = "bread soup " * 4
    contexts = [end, "train " * 5000 + end]
    scores = load(max_tokens=10, overflow="truncate").score([REPLY] * 2, contexts=contexts)
    assert scores.flags["truncated"].tolist() == [False, True]
    assert scores.values[0] == pytest.approx(scores.values[1], abs=1e-6)
    with pytest.raises(tm.InputError, match="row 1"):
        load(max_tokens=10, overflow="error").score([REPLY] * 2, contexts=[[end, end], contexts])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"blend": "mean"}, "one of arithmetic, geometric, min, max"),
        ({"bounds": [0, 1]}, "low,high,low,high"),
        ({"bounds": [1, 0, 0, 1]}, "low,high,low,high"),
        ({"bounds": [0, float("nan"), 0, 1]}, "low,high,low,high"),
        ({"bounds": [0, 1, 0, 1], "blend": "unreferenced"}, "no option 'bounds'"),
        ({"pooling": "first"}, "as the checkpoint was trained"),
    ],
)
def test_bad_options_are_refused(load, options, message):
    with pytest.raises(tm.InputError, match=message):
        load(**options)


SHIPPED_SCORES = {
    "ruber": ([0.9122, 0.4147], [0.9938, 0.0418]),
    "bert_ruber": ([0.7500, 0.0718], [0.9853, 0.0087]),
}


@pytest.mark.full
@pytest.mark.parametrize("kind", SHIPPED_SCORES)
def test_the_shipped_checkpoint_keeps_its_numbers(kind):
    from textmetrics.training.run import settings_of

    scores = tm.load(kind).score(
        ["A coffee with milk, please.", "My brother repairs old bicycles."],
        contexts=[["Good morning.", "What would you like to drink?"]] * 2,
        references=["Just some tea, thanks."] * 2,
    )
    blended, unreferenced = SHIPPED_SCORES[kind]
    assert scores.values == pytest.approx(blended, abs=1e-3)
    assert scores.parts["unreferenced"] == pytest.approx(unreferenced, abs=1e-3)
    checkpoint = Checkpoint.load(SHIPPED / f"{kind}-v1.safetensors")
    assert checkpoint.settings == settings_of(kind, "small", {}).stored()
    assert checkpoint.hash in (SHIPPED / f"{kind}-v1.md").read_text()
