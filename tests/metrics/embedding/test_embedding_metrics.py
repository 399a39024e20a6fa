import bert_score
import numpy as np
import pytest

import textmetrics as tm
from tests.support import oracles
from tests.support.samples import CANDIDATES, LONG, MINILM, REFERENCES

pytestmark = pytest.mark.usefixtures("minilm")
SEVERAL = [[REFERENCES[i], REFERENCES[i - 1], CANDIDATES[i - 2]][: 1 + i % 3] for i in range(8)]


def assert_equals_bert_score(encoder, layer, lead="", **options):
    # bert_score takes any text of two tokens for empty, and for T5 that is one word and its end.
    candidates = CANDIDATES
    several = SEVERAL
    if "t5" in encoder:
        candidates = [text.replace("Yes", "Yes!") for text in CANDIDATES]
        several = [[text.replace("Yes", "Yes!") for text in texts] for texts in SEVERAL]
        options["unknown"] = "ignore"  # T5 has no ï, and bert_score lets unknown pieces match
    scores = tm.score("bertscore", candidates, references=several, encoder=encoder, **options)
    assert f"layers={layer}," in scores.signature
    peer = bert_score.BERTScorer(encoder, layer, nthreads=0, idf=bool(options.get("idf")))
    # bert_score strips each text, and then relies on an argument that transformers 5 ignores.
    encode = peer._tokenizer.encode
    peer._tokenizer.encode = lambda text, add_prefix_space=0, **rest: encode(lead + text, **rest)
    peer.compute_idf([text for texts in several for text in texts])
    for part, expected in zip(scores.parts, peer.score(candidates, several), strict=True):
        assert scores.parts[part] == pytest.approx(expected.numpy(), abs=1e-5)
    assert (scores.values == scores.parts["f1"]).all()


@pytest.mark.parametrize("idf", [None, "references"])
def test_bertscore_matches_bert_score(idf):
    assert_equals_bert_score(MINILM, 4, layers=4, idf=idf)


@pytest.mark.full
@pytest.mark.parametrize(
    ("encoder", "layer", "lead"),
    [
        ("google-bert/bert-base-uncased", 9, ""),
        ("distilbert/distilbert-base-uncased", 5, ""),
        ("FacebookAI/roberta-base", 10, " "),
        ("google-t5/t5-small", 6, ""),
    ],
)
def test_bertscore_matches_bert_score_at_the_published_layers(encoder, layer, lead):
    assert_equals_bert_score(encoder, layer, lead)


def test_rescaling_comes_last_and_each_part_has_its_baseline():
    options = {"references": ["a cat", "a cat"], "encoder": MINILM}
    with pytest.warns(tm.TextmetricsWarning):
        raw = tm.score("bertscore", ["the cat", ""], **options)
        scaled = tm.score("bertscore", ["the cat", ""], baseline=[0.1, 0.2, 0.3], **options)
    assert raw.values[1] == 0
    for part, base in zip(raw.parts, (0.1, 0.2, 0.3), strict=True):
        assert scaled.parts[part] == pytest.approx((raw.parts[part] - base) / (1 - base))
    with pytest.raises(tm.InputError, match="no published baseline"):
        tm.load("bertscore", encoder=MINILM, rescale=True)


def test_mover_similarities_by_hand(tmp_path):
    (tmp_path / "v").write_text("cats 1 0\nsleep 0 2\ndogs 3 1\nbark -1 1\nthe 9 9\n42 9 9\n")
    cats, sleep, dogs, bark, unknown = np.array([[1, 0], [0, 2], [3, 1], [-1, 1], [0, 0.0]])
    words = [cats, sleep, dogs, bark, unknown], [dogs, sleep]
    sentences = [(cats + sleep) / 2, (dogs + bark + unknown) / 3], [(dogs + sleep) / 2]
    for kind, items, weights in [
        ("wms", words, ([1] * 5, [1, 1])),
        ("sms", sentences, ([2, 3], [2])),
        ("swms", map(list.__add__, words, sentences), ([1] * 5 + [2, 3], [1, 1, 2])),
    ]:
        cost = oracles.mover(
            *[(np.array(x), np.array(w)) for x, w in zip(items, weights, strict=True)]
        )
        text = "The cats sleep. The 42! Dogs bark, loudly."
        found = tm.score(
            kind, [text], references=["dogs sleep"], encoder=tmp_path / "v", unknown="ignore"
        )
        assert found.corpus == pytest.approx(np.exp(-cost), rel=1e-6)


def test_a_word_is_the_mean_of_its_pieces():
    pieces, _, layers = oracles.encode("The beekeepers.")
    assert len(pieces) > 5
    gap = layers[-1, 2:-2].mean(0) - oracles.encode("bees")[2][-1, 1]
    found = tm.score("wms", ["The beekeepers."], references=["bees"])
    assert found.corpus == pytest.approx(np.exp(-np.linalg.norm(gap)), rel=1e-4)


@pytest.mark.parametrize(("kind", "pool"), [("enc_ref", np.max), ("enc_doc", np.mean)])
def test_pooled_cosines(kind, pool):
    def pooled(text):
        return oracles.unit(pool(oracles.encode(text)[2][-1, 1:-1], axis=0))

    expected = [
        np.mean([pooled(c) @ pooled(r) for r in rs])
        for c, rs in zip(CANDIDATES, SEVERAL, strict=True)
    ]
    found = tm.score(kind, CANDIDATES, references=SEVERAL, sources=SEVERAL)
    assert found.values == pytest.approx(expected, abs=1e-5)


def test_windows_see_the_end_of_a_long_text():
    def scores(overflow):
        metric = tm.load("bertscore", encoder=MINILM, layers=1, max_tokens=32, overflow=overflow)
        return metric.score(["a", LONG + " Whales sing."], references=["a", "Whales sing."])

    with pytest.warns(tm.TextmetricsWarning, match="1 of 2 rows .* cut"):
        cut = scores("truncate")
    whole = scores("window")
    assert cut.flags["truncated"].tolist() == [False, True]
    assert not whole.flags["truncated"].any()
    assert whole.parts["recall"][1] > cut.parts["recall"][1] + 0.3
    with pytest.raises(tm.InputError, match=r"row 1: .* more than 32 tokens"):
        scores("error")
    with pytest.raises(tm.InputError, match=r"row 0: .* more than 10,000 tokens"):
        tm.score("moverscore:preset=fast", ["a " * 10_000], references=["a"])


@pytest.mark.filterwarnings("ignore::textmetrics.TextmetricsWarning")
def test_what_is_truncated_is_not_searched_for_words(tiny_vectors, monkeypatch):
    metric = tm.load("swms", encoder=tiny_vectors, max_tokens=40)
    tokenizer, seen = metric.reader.tokenizer, []
    spans = tokenizer.all_spans
    monkeypatch.setattr(tokenizer, "all_spans", lambda text: seen.append(len(text)) or spans(text))
    texts = ["red cat sat. " * 10, "red cat sat. " * 100_000]
    short, long = metric.score(texts, references=["dog ran"] * 2).values
    assert short == long
    assert max(seen) < 50_000
