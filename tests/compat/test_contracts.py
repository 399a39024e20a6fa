"""What other libraries expect of us, and we of them."""

import json
import os
import shutil

import numpy as np
import pytest
import sacrebleu
import torch
from bert_score.utils import model2layers
from nltk.tokenize import NLTKWordTokenizer
from nltk.translate.meteor_score import meteor_score
from rouge_score.rouge_scorer import RougeScorer
from torchmetrics import MetricCollection

import textmetrics as tm
from tests.support.samples import CANDIDATES, LONG, MINILM, REFERENCES
from textmetrics.compat import evaluate, moverscore_v2
from textmetrics.compat.torchmetrics import TextMetric
from textmetrics.encoders.backends.torch_runtime import torch_threads
from textmetrics.encoders.source import Model, open_source
from textmetrics.io.vector_files import read_vectors
from textmetrics.metrics.embedding.bertscore_tables import tuned_layer

ROWS = {"predictions": CANDIDATES, "references": REFERENCES}


def test_a_collection_keeps_its_metrics_apart():
    metrics = MetricCollection({kind: TextMetric(kind) for kind in ("rouge1", "rouge2", "rougeL")})
    metrics.update(["a b"], ["a b"])
    metrics.reset()
    metrics.update(["late was ferry the"], ["the ferry was late"])
    assert {k: v.item() for k, v in metrics.compute().items()} == {
        "rouge1": 1,
        "rouge2": 0,
        "rougeL": 0.25,
    }


def test_every_model_of_bert_score_has_its_layer():
    assert {name: tuned_layer(name) for name in model2layers} == model2layers


def test_evaluates_sacrebleu_and_bleu():
    peer = sacrebleu.corpus_bleu(CANDIDATES, [REFERENCES], lowercase=True)
    found = evaluate.load("sacrebleu").compute(**ROWS, lowercase=True, use_effective_order=False)
    assert found.keys() == {"score", "counts", "totals", "precisions", "bp", "sys_len", "ref_len"}
    for key, figure in found.items():
        assert figure == pytest.approx(getattr(peer, key))
    peer = sacrebleu.BLEU(max_ngram_order=2).corpus_score(CANDIDATES, [REFERENCES])
    assert evaluate.load("bleu").compute(**ROWS, max_order=2)["bleu"] == pytest.approx(peer.score)


def test_evaluates_rouge3_and_meteor():
    pair = "It didn't leave, as the ferry was late.", "The ferry was late, so it didn't leave"
    rows = {"predictions": pair[:1], "references": pair[1:]}
    expected = RougeScorer(["rouge3"]).score(*pair[::-1])["rouge3"].fmeasure
    assert evaluate.load("rouge").compute(**rows, rouge_types=["rouge3"]) == {"rouge3": expected}
    words = [NLTKWordTokenizer().tokenize(text) for text in pair]
    no_synonyms = type("WordNet", (), {"synsets": lambda *_: []})()
    found = evaluate.load("meteor").compute(**rows, synonyms="none")["meteor"]
    assert found == pytest.approx(meteor_score(words[1:], words[0], wordnet=no_synonyms))


def test_moverscore_lowers_the_case_for_a_cased_model():
    encoder, texts = "google-bert/bert-base-cased", ["The Café Opened", "A dog", "A cat"]
    idf = moverscore_v2.get_idf_dict(texts, encoder=encoder)
    assert idf == moverscore_v2.get_idf_dict(["the cafe opened", "a dog", "a cat"], encoder=encoder)


def test_a_failed_download_is_no_missing_file(monkeypatch):
    from huggingface_hub.errors import LocalEntryNotFoundError

    def offline(*_, **__):
        raise LocalEntryNotFoundError("the connection failed")

    model = open_source(MINILM)
    assert model.file("no_such.json") is None
    monkeypatch.setattr("huggingface_hub.hf_hub_download", offline)
    assert model.file("no_such.json") is None
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_, **__: None)
    with pytest.raises(tm.InputError, match=r"cannot read config\.json .*connection failed"):
        Model(model.name, model.identity, False)


def test_the_tokenizers_settings_decide_its_case(tiny_model, tmp_path):
    from transformers import AutoTokenizer

    folder = shutil.copytree(tiny_model("bert"), tmp_path / "cased")
    settings = folder / "tokenizer_config.json"
    settings.write_text(json.dumps(json.loads(settings.read_text()) | {"do_lower_case": False}))
    ids = open_source(folder).tokenizer.tokenize(["The ferry"], 9)[0].values.tolist()
    assert ids == AutoTokenizer.from_pretrained(folder)("The ferry").input_ids
    assert ids != AutoTokenizer.from_pretrained(MINILM)("The ferry").input_ids


@pytest.mark.full
@pytest.mark.parametrize(
    ("mode", "with_prompt"), [("cls", True), ("mean", False), ("lasttoken", True)]
)
def test_a_sentence_encoder_pools_as_it_says(tiny_model, tmp_path, mode, with_prompt):
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer import modules

    torch.manual_seed(0)
    steps = [
        modules.Transformer(tiny_model("bert"), max_seq_length=40),
        modules.Pooling(36, mode, include_prompt=with_prompt),
        modules.Dense(36, 9),
        modules.Normalize(),
    ]
    peer = SentenceTransformer(modules=steps, prompts={"q": "query: "}, default_prompt_name="q")
    peer.save(str(tmp_path))
    texts = [*CANDIDATES, LONG], [*REFERENCES, REFERENCES[0]]
    metric = tm.load("enc_ref", encoder=tmp_path, overflow="truncate")
    with pytest.warns(tm.TextmetricsWarning, match="cut"):
        found = metric.score(texts[0], references=texts[1])
    np.testing.assert_allclose(
        found.values, np.prod([*map(peer.encode, texts)], 0).sum(1), atol=1e-5
    )
    assert tm.load(found.signature).signature == found.signature


def test_a_trainers_settings_do_not_reach_the_encoder(tiny_model, monkeypatch):
    import transformers
    from transformers.integrations import deepspeed

    class ZeroThree:
        def is_zero3(self):
            return True

    seen, load, config = [], transformers.AutoModel.from_pretrained, ZeroThree()

    def watched(*args, **keywords):
        seen.append((os.environ.get("ACCELERATE_USE_FSDP"), deepspeed.is_deepspeed_zero3_enabled()))
        return load(*args, **keywords)

    encoder = tiny_model("albert")
    monkeypatch.setattr(transformers.AutoModel, "from_pretrained", watched)
    monkeypatch.setenv("ACCELERATE_USE_FSDP", "true")
    deepspeed.set_hf_deepspeed_config(config)
    try:
        tm.load("bertscore", encoder=encoder, dtype="int8")
        assert seen == [(None, False)]
        assert (
            os.environ["ACCELERATE_USE_FSDP"] == "true" and deepspeed.is_deepspeed_zero3_enabled()
        )
    finally:
        deepspeed.unset_hf_deepspeed_config()


def test_a_trainers_rounding_is_set_aside():
    products = torch.backends.cuda.matmul
    for switch, on, off in (("allow_tf32", True, False), ("fp32_precision", "tf32", "ieee")):
        setattr(products, switch, on)
        try:
            with torch_threads(1):
                assert products.fp32_precision == "ieee"
            assert getattr(products, switch) == on
        finally:
            setattr(products, switch, off)


def test_a_word_cut_inside_a_character_costs_only_itself(tmp_path):
    (tmp_path / "v").write_bytes("кот 1 0\n".encode() + "пёс".encode()[:-1] + b" 0 1\ncat 1 1\n")
    assert read_vectors(tmp_path / "v")[0] == ["кот", "пё\ufffd", "cat"]


def test_numberbatch_has_vectors_for_years(tmp_path):
    from textmetrics.graph import ConceptGraph, NodeVectors

    (tmp_path / "v").write_text(f"2 32\n#### 1.0000{' 0.0000' * 31}\ncat{' 0.0000' * 31} 1.0000\n")
    (tmp_path / "e.tsv").write_text("RelatedTo\tcat\t1969\n")
    graph = ConceptGraph.build(tmp_path / "e.tsv", tmp_path / "g", numberbatch=tmp_path / "v")
    assert NodeVectors(graph).lookup(["1969", "7"])[:, 0].tolist() == [1, 0]
    year, cat = tm.score(
        "wmd", ["1968", "cat"], references=["1969"] * 2, encoder=tmp_path / "v"
    ).values
    assert 0 < year < cat
