import json
from collections import Counter

import numpy as np
import pytest

import textmetrics as tm
from tests.support.small.factcc import documents
from tests.support.tiny_classifier import save_classifier
from textmetrics.encoders.pairs import frame_pairs
from textmetrics.encoders.source import open_source
from textmetrics.io.rated import RatedRows
from textmetrics.metrics.factuality.questions import Speller
from textmetrics.text.tagger import load_tagger
from textmetrics.training import train
from textmetrics.training.examples import claim_rewrites as rewrites
from textmetrics.training.examples.claim_examples import ask, span_targets
from textmetrics.training.examples.claim_rows import read_sources
from textmetrics.training.examples.claims import Claim, claims_of, draw_origin, paraphrases

TEXT = (
    "Fog came. Omar Haddad was there. On Monday she had sold 12 boats to Anna Berg. "
    "In June, 30 sank."
)
QUICK = {"tagger": "none", "checks": 1}


def made(seed, paraphrase="", **options):
    random = np.random.default_rng(seed)
    return claims_of(draw_origin(TEXT, random, None), paraphrase, random, **options)


def test_the_published_generator_applies_each_edit_to_each_positive():
    paraphrase = "She had sold 12 boats to Anna Berg on Monday."
    claims = made(0, paraphrase, rewrite=False, balance=False, noise=0)
    edits = ["entity_swap", "number_swap", "date_swap", "pronoun_swap", "claim_negation"]
    steps = [(), *((edit,) for edit in edits)]
    assert [c.applied for c in claims] == steps + [("back_translation", *s) for s in steps]
    assert [c.consistent for c in claims] == [True, *[False] * 5] * 2
    assert {TEXT[slice(*c.support[0])] for c in claims} == {claims[0].text}
    assert [c.text[slice(*c.error)] for c in claims[1:4]] == ["Omar Haddad", "30", "June"]
    assert draw_origin("Too short. So is this.", np.random.default_rng(0), None) is None


def test_noisy_copies_keep_their_label_and_balance_holds():
    kinds = Counter()
    for seed in range(40):
        claims = made(seed, rewrite=True, balance=True, noise=1)
        assert [c.consistent for c in claims[:2]] == [True, False]
        for copy in claims[2:]:
            original = claims[not copy.consistent]
            assert copy.applied == (*original.applied, "noise") and copy.text != original.text
            if original.error:
                assert copy.text[slice(*copy.error)] == original.text[slice(*original.error)]
        kinds.update(claim.applied[-1] for claim in claims[1:])
    assert kinds["noise"] > 10 and len(kinds) >= 6


def test_paraphrases_that_change_the_facts_are_left_out():
    class Table:
        languages = ("de",)

        def round_trip(self, texts, language):
            return ["It sank in 1990.", "It went down.", "It floats.", "It sank."]

    def follows(old, new):
        return ["floats" not in text for text in new]

    found = paraphrases(["It sank."] * 4, Table(), np.random.default_rng(0), follows)
    assert found == ["", "It went down.", "", ""]


def test_a_splice_joins_at_a_shared_word():
    nearby = ["The mayor spoke in the rain, and left."]
    edit = rewrites.splice("Boats sank near the pier.", nearby, np.random.default_rng(0))
    assert edit.text == "Boats sank near the rain." and edit.text[slice(*edit.spans[0])] == "rain"


@pytest.mark.full
def test_rewrites_by_the_parser():
    parse = load_tagger("en_core_web_sm")
    first = parse("Anna Berg, who lives in Oslo, sold the boat to a farmer.")
    second = parse("She bought a new house.")
    found = {"shortened": set(), "fused": set(), "swapped": set()}
    for random in map(np.random.default_rng, range(80)):
        one, two = rewrites.main_clause(first, random), rewrites.main_clause(second, random)
        found["shortened"].add(rewrites.shortened(one, second.text, random))
        found["fused"].add(rewrites.fused(one, two, random)[0])
        found["swapped"].add(rewrites.swap_phrase(second, [second, first], random).text)
    assert {"Anna Berg sold the boat.", "she sold the boat to a farmer."} < found["shortened"]
    assert "Anna Berg bought a new house." in found["fused"]
    assert found["swapped"] == {"She bought the boat.", "She bought a farmer."}


@pytest.mark.parametrize("kind", ["bert", pytest.param("roberta", marks=pytest.mark.full)])
@pytest.mark.parametrize("windows", [False, True])
def test_span_targets_point_at_the_right_pieces(tiny_model, kind, windows):
    model = open_source(tiny_model(kind))
    speller, text = Speller(model.tokenizer, True), "Unbelievably foggy weather came. " * 99 + TEXT
    support = (text.index("On Monday"), text.index(" In June"))
    claim = Claim("Unbelievably, SHE sold 12 boats to Omar Zed.", False, (), (support,), (35, 43))
    question = ask(claim, speller.document([text], 40), windows, 40, np.random.default_rng(0))

    def targets(claim, max_tokens):
        pairs = speller.frame([question], lambda *t: frame_pairs(model, *t, max_tokens=max_tokens))
        found = span_targets(claim, question, pairs, 0, speller)
        return [model.tokenizer.piece(pairs.values[t.tokens[t.right]]) for t in found]

    on, stop, first, last = targets(claim, 128)
    assert (on, stop) == ("on", ".") and "omar".startswith(first) and "zed".endswith(last)
    separator = model.tokenizer.piece(model.tokenizer.suffix[-1])
    assert targets(claim._replace(consistent=True, error=None), 128)[2:] == [separator] * 2
    assert "omar" not in targets(claim, 12)


def test_the_command_trains_on_plain_lines(cli, tiny_model, tmp_path):
    lines = [row["text"] for row in documents(10)] + ["Too short."] * 2
    (tmp_path / "news.txt").write_text("\n".join(lines))
    options = (
        "--steps",
        2,
        "--encoder",
        tiny_model("bert"),
        "--set",
        "tagger=none",
        "--set",
        "checks=1",
    )
    done = cli("train", "factccx", tmp_path / "news.txt", "--out", tmp_path / "x", *options)
    assert done.status == 0, done.err
    assert "1 documents had no sentence" in (tmp_path / "x/card.md").read_text()
    both = tm.load(["factcc", "factccx"], checkpoint=tmp_path / "x")
    scores = both.score(["It sank."], sources=[TEXT])
    assert scores["factcc"].values == pytest.approx(scores["factccx"].values)


def test_the_papers_factcc_has_no_span_heads(tiny_model, tmp_path):
    settings = {**QUICK, "encoder": tiny_model("bert"), "steps": 1, "batch": 4}
    train("factcc", documents(6), tmp_path, recipe="paper", **settings)
    assert "evidence=windows" in tm.load("factcc", checkpoint=tmp_path).signature
    with pytest.raises(tm.InputError, match="without the span heads"):
        tm.load("factccx", checkpoint=tmp_path)


def test_training_starts_from_an_entailment_head(tiny_model, tmp_path):
    labels = ["contradiction", "entailment", "neutral"]
    encoder = save_classifier(tiny_model("bert"), tmp_path / "nli", labels)
    still = {**QUICK, "encoder": encoder, "steps": 1, "rate": 0, "encoder_rate": 0}
    out = train("factcc", documents(6), tmp_path / "out", **still)
    own, public = (
        tm.load("factcc", checkpoint=each).score(["It sank."], sources=[TEXT]).values
        for each in (out, encoder)
    )
    assert own == pytest.approx(public, abs=2e-3)


def test_it_learns_from_labelled_rows(tiny_model, tmp_path):
    rows = [
        {"source": row["text"][:70], "candidate": text, "label": label}
        for row in documents(10)
        for text, label in (("It is fine.", 1), ("Never ever.", 0))
    ]
    settings = {**QUICK, "encoder": tiny_model("bert"), "steps": 25, "rate": 0.02}
    metric = tm.load("factcc", checkpoint=train("factcc", rows, tmp_path, **settings))
    true, false = metric.score(["It is fine.", "Never ever."], sources=[TEXT[:70]] * 2).values
    assert true > 0.8 and false < 0.2


ANSWER = "Sure!\n\n1. **Omar** sold 99 boats.\n2. Fog came.\n\nI can't find the date."
FAULT = {"start": ANSWER.index("99"), "end": ANSWER.index(" boats")}


def test_marked_answers_give_the_claims_that_scoring_finds():
    rows = [
        {"source": TEXT, "candidate": ANSWER, "spans": [FAULT]},
        {"source": TEXT, "candidate": "Oslo sank. It is cold.", "spans": "[[0, 4]]"},
        {"source": TEXT, "candidate": "12", "context": "How many?", "spans": [], "label": 1},
        {"source": TEXT, "candidate": "It rained. It poured.", "label": 0},
        {"source": TEXT},
    ]
    *marked, document = read_sources(RatedRows.of(rows))
    assert document == ((TEXT,), None)
    claims = [claim for source in marked for claim in source.claims]
    assert [(c.text, c.consistent, c.error and c.text[slice(*c.error)]) for c in claims] == [
        ("Omar sold 99 boats.", False, "99"),
        ("Fog came.", True, None),
        ("date", True, None),
        ("Oslo sank.", False, "Oslo"),
        ("Oslo sank. It is cold.", False, "Oslo"),
        ("How many? 12.", True, None),
        ("It rained. It poured.", False, None),
    ]
    for fault, message in (({"spans": [[3, 999]]}, "no span"), ({"label": 1}, "label is 1 with 1")):
        with pytest.raises(tm.InputError, match=f"row 1.*{message}"):
            read_sources(RatedRows.of([rows[0], rows[0] | fault]))


def test_it_goes_on_from_a_checkpoint_with_marked_answers(tiny_model, small_options, tmp_path):
    rows = [
        {"source": row["text"][:70], "candidate": ANSWER, "spans": [FAULT]} for row in documents(10)
    ]
    settings = {**QUICK, "encoder": tiny_model("bert"), "steps": 40, "rate": 0.02, "batch": 8}
    settings["encoder_rate"] = 0.003
    start = small_options("factcc")["checkpoint"]
    out = train("factccx", rows, tmp_path / "a", recipe="answers", start=start, **settings)
    false, true = tm.score(
        "factccx", [ANSWER], sources=[rows[0]["source"]], checkpoint=out
    ).details[0]
    assert false["probability"] < 0.2 < 0.8 < true["probability"]
    assert (
        "99" in ANSWER[slice(*false["error"])] and "Started from" in (out / "card.md").read_text()
    )
    with pytest.raises(tm.InputError, match="do not show their support"):
        train("factccx", rows, tmp_path / "b", **settings)


def test_what_cannot_be_trained_on_is_refused(tiny_model, tmp_path):
    labelled = [{"source": TEXT + str(n), "candidate": "a", "label": n} for n in range(6)]
    (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, labelled)))
    for number, (metric, data, more, message) in enumerate(
        [
            ("factcc", [{"text": f"Short {n}."} for n in range(9)], {}, "8 words or more"),
            ("factcc", tmp_path / "rows.jsonl", {}, "line 3.*give the label 1"),
            ("factcc", documents(6), {"languages": "de"}, "give translator too"),
            ("factccx", documents(6), {"span_weight": 0}, "without spans"),
        ]
    ):
        with pytest.raises(tm.InputError, match=message):
            train(metric, data, tmp_path / str(number), encoder=tiny_model("bert"), **QUICK, **more)
