import pickle

import pytest
import sentencepiece
from sacrebleu.metrics import BLEU
from sacrebleu.tokenizers import tokenizer_spm

import textmetrics as tm
from tests.support.samples import CANDIDATES, REFERENCES
from textmetrics.core.caching import known_paths


def train(path, size):
    with path.open("wb") as file:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(REFERENCES),
            model_writer=file,
            vocab_size=size,
            num_threads=1,
            minloglevel=2,
        )
    return path


@pytest.mark.parametrize("lowercase", [False, True])
def test_it_gives_sacrebleus_numbers(tmp_path, monkeypatch, lowercase):
    # Where sacreBLEU looks before it would download its model.
    (tmp_path / "models").mkdir()
    model = train(tmp_path / "models" / "flores200sacrebleuspm", 60)
    monkeypatch.setattr(tokenizer_spm, "SACREBLEU_DIR", str(tmp_path))
    monkeypatch.setattr(tokenizer_spm, "download_file", None)
    candidates, references = [*CANDIDATES, "渡轮 The ﬁsh \n"], [*REFERENCES, "渡轮 the fish"]
    scores = tm.score(
        "bleu", candidates, references=references, tokenize=model, lowercase=lowercase
    )
    peer = BLEU(tokenize="flores200", lowercase=lowercase, effective_order=True)
    rows = [peer.sentence_score(c, [r]).score for c, r in zip(candidates, references, strict=True)]
    assert scores.values == pytest.approx(rows, abs=1e-9)
    assert scores.corpus == pytest.approx(peer.corpus_score(candidates, [references]).score)


def test_the_signature_names_the_model_by_its_content(tmp_path):
    metric = tm.load(f"bleu:tokenize={train(tmp_path / 'a.model', 60)}")
    assert metric.signature.startswith("bleu:tokenize=sha256:")
    for twin in (tm.load(metric.signature), pickle.loads(pickle.dumps(metric))):
        assert twin.signature == metric.signature
    with pytest.raises(tm.InputError, match="give the original one"):
        tm.load(metric.signature, tokenize=train(tmp_path / "b.model", 50))
    del known_paths[metric.signed["tokenize"].removeprefix("sha256:")]
    with pytest.raises(tm.InputError, match="holds only the hash"):
        tm.load(metric.signature)


@pytest.mark.parametrize("content", [None, b"", b"not a model"])
def test_anything_else_is_refused(tmp_path, content):
    if content is not None:
        (tmp_path / "flores200").write_bytes(content)
    with pytest.raises(tm.InputError, match="the path of a SentencePiece model"):
        tm.load("bleu", tokenize=tmp_path / "flores200")
