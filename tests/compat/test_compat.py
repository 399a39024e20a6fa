import inspect
import pickle
from collections import defaultdict

import bert_score as peer
import pytest
import torch

import textmetrics as tm
from tests.support import oracles
from tests.support.samples import CANDIDATES, MINILM, REFERENCES
from textmetrics import compat
from textmetrics.compat.torchmetrics import TextMetric

pytestmark = pytest.mark.usefixtures("minilm")
FAST = "moverscore:preset=fast"
MODEL = {"model_type": MINILM, "num_layers": 3}


def test_arguments_are_in_the_originals_order():
    for ours, theirs in [
        (compat.score, peer.score),
        (compat.BERTScorer, peer.BERTScorer),
        (compat.BERTScorer.score, peer.BERTScorer.score),
    ]:
        names = list(inspect.signature(theirs).parameters)
        assert list(inspect.signature(ours).parameters)[: len(names)] == names


@pytest.mark.parametrize(
    "options",
    [{}, {"idf": True}, {"idf": defaultdict(lambda: 2.0, {1996: 0.5})}, {"all_layers": True}],
)
@pytest.mark.parametrize("rescale", [False, True])
def test_bert_score(tmp_path, options, rescale):
    if rescale:
        (tmp_path / "b").write_text(
            "LAYER,P,R,F\n" + "".join(f"{n},0.1,0.{n},0.3\n" for n in range(7))
        )
        options = options | {
            "rescale_with_baseline": True,
            "baseline_path": tmp_path / "b",
            "lang": "en",
        }
    found, code = compat.score(CANDIDATES, REFERENCES, return_hash=True, **MODEL, **options)
    expected = peer.score(CANDIDATES, REFERENCES, nthreads=0, **MODEL, **options)
    torch.testing.assert_close(found, expected, atol=1e-5, rtol=0)
    assert code.startswith(f"{MINILM}_L3_")


def test_bert_scorer_keeps_its_idf():
    ours, theirs = (
        module.BERTScorer(idf=True, idf_sents=REFERENCES, nthreads=threads, **MODEL)
        for module, threads in ((compat, 1), (peer, 0))
    )
    rows = CANDIDATES[:2], [REFERENCES[:2], REFERENCES[2:5]]
    torch.testing.assert_close(
        ours.score(*rows, batch_size=1), theirs.score(*rows), atol=1e-5, rtol=0
    )
    with pytest.raises(tm.InputError, match="compute_idf"):
        compat.BERTScorer(idf=True, **MODEL).score(*rows)


def test_moverscore_takes_references_first(monkeypatch):
    monkeypatch.setenv("MOVERSCORE_MODEL", MINILM)
    dicts = [compat.moverscore_v2.get_idf_dict(texts) for texts in (REFERENCES, CANDIDATES)]
    tables = oracles.idf(CANDIDATES), oracles.idf(REFERENCES)
    assert dicts[0] == pytest.approx(tables[1]) and dicts[0][7] == pytest.approx(tables[1][7])
    assert compat.get_idf_dict(CANDIDATES, encoder=MINILM) == pickle.loads(pickle.dumps(dicts[1]))
    pairs = list(zip(CANDIDATES, REFERENCES, strict=True))
    v1 = compat.word_mover_score(REFERENCES, CANDIDATES, *dicts, ["of"], 2, encoder=MINILM)
    assert v1 == pytest.approx([oracles.v1(*p, tables, 2, ["of"]) for p in pairs], abs=1e-5)
    with pytest.warns(tm.TextmetricsWarning, match="ignored n_gram"):
        v2 = compat.moverscore_v2.word_mover_score(REFERENCES, CANDIDATES, *dicts, n_gram=2)
    assert v2 == pytest.approx([oracles.v2(*pair, tables) for pair in pairs], abs=1e-5)
    with pytest.raises(tm.InputError, match="piece ids"):
        compat.moverscore_v2.word_mover_score(["a"], ["b"], {"a": 1.0}, {"b": 1.0})


def test_evaluate():
    module = compat.evaluate.load("bertscore")
    module.add(prediction=CANDIDATES[0], reference=REFERENCES[0])
    module.add_batch(predictions=CANDIDATES[1:4], references=REFERENCES[1:4])
    rest = {"predictions": CANDIDATES[4:], "references": REFERENCES[4:]}
    with pytest.raises(tm.InputError, match="no model"):
        module.compute(**rest)
    found = module.compute(**rest, **MODEL)
    assert list(found) == ["precision", "recall", "f1", "hashcode"]
    assert found["f1"] == compat.score(CANDIDATES, REFERENCES, **MODEL)[2].tolist()
    with pytest.raises(tm.InputError, match="no predictions"):
        module.compute(**MODEL)

    found = compat.evaluate.load(FAST).compute(
        predictions=CANDIDATES, references=REFERENCES, ngram=2
    )
    expected = tm.score(FAST, CANDIDATES, references=REFERENCES, ngram=2)
    assert found == {
        "moverscore": expected.corpus,
        "scores": expected.values.tolist(),
        "hashcode": expected.signature,
    }


def test_torchmetrics_keeps_sums_that_merge():
    expected = tm.score(FAST, CANDIDATES, references=REFERENCES).values
    metric = TextMetric(FAST, sync_on_compute=False)
    other = metric.clone()
    assert metric(CANDIDATES[0], REFERENCES[0]).item() == pytest.approx(expected[0])
    metric.update(CANDIDATES[1:5], REFERENCES[1:5])
    other.update(CANDIDATES[5:], REFERENCES[5:])
    metric.merge_state(other)
    assert metric.compute().item() == pytest.approx(expected.mean())
    assert metric.totals.numel() == 2
    assert metric.higher_is_better and not TextMetric("wmd").higher_is_better
    with pytest.raises(tm.InputError, match="each batch"):
        TextMetric(FAST, idf="references")


@pytest.mark.parametrize(
    "content",
    [
        "LAYER,P,R,F\n6,0.5,0.25,0.75\n",
        "layer; p; r; f\r\n\r\n6.0; 0.5; 0.25; 0.75\r\n;;;\r\n",
        "F\tLAYER \tP\tR\n0.75\t6\t0.5\t0.25\n  \n",
    ],
)
def test_baseline_files_rescale_the_top_layer(tmp_path, content):
    (tmp_path / "b.csv").write_text(content)
    model = {"model_type": MINILM, "num_layers": -1}
    raw = compat.score(CANDIDATES[:1], REFERENCES[:1], **model)
    options = {"rescale_with_baseline": True, "baseline_path": tmp_path / "b.csv"}
    found = compat.score(CANDIDATES[:1], REFERENCES[:1], **model, **options)
    for ours, plain, b in zip(found, raw, (0.5, 0.25, 0.75), strict=True):
        assert ours.item() == pytest.approx((plain.item() - b) / (1 - b), abs=1e-6)


@pytest.mark.parametrize("line", ["3,0.5,0.5", "3,0,5,0,5,0,5", "3,n/a,0.5,0.5", "2,0.5,0.5,0.5"])
def test_a_broken_baseline_line_is_named(tmp_path, line):
    (tmp_path / "b.csv").write_text(f"LAYER,P,R,F\n2,0.1,0.1,0.1\n{line}\n")
    with pytest.raises(tm.InputError, match="line 3"):
        compat.BERTScorer(**MODEL, rescale_with_baseline=True, baseline_path=tmp_path / "b.csv")


def test_a_frozen_table_is_used_as_it_is():
    table = tm.Idf.fit(CANDIDATES, encoder=MINILM)
    rows = CANDIDATES[:2], REFERENCES[:2]
    own = tm.score("bertscore", rows[0], references=rows[1], encoder=MINILM, layers=3, idf=table)
    assert compat.score(*rows, **MODEL, idf=table)[2].numpy() == pytest.approx(own.values, abs=1e-6)


def test_odd_arguments_are_not_misread():
    uniform = defaultdict(lambda: 1.0)
    rows = (["the cat"], ["a cat"], uniform, uniform)
    assert compat.word_mover_score(*rows, "english", encoder=MINILM) == compat.word_mover_score(
        *rows, ["a", "the"], batch_size=10**6, encoder=MINILM
    )
    for name, value in [("idf", "table.idf"), ("batch_size", 0)]:
        with pytest.raises(tm.InputError, match=f"{name}="):
            compat.score(["a"], ["b"], **MODEL, **{name: value})
