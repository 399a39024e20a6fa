import math
import pickle
from pathlib import Path

import pytest

import textmetrics as tm
from tests.support.samples import MINILM, REFERENCES
from textmetrics.core.storage import save_arrays

pytestmark = pytest.mark.usefixtures("minilm")
TEXTS = ["the cat the cat", "the dog", "the dog"]
THE, CAT, DOG, BIRD, CLS = 1996, 4937, 3899, 4743, 101


def fit(texts, **options):
    return tm.Idf.fit(texts, encoder=MINILM, **options)


def test_weights_count_texts_and_their_repeats():
    weights = fit(iter(TEXTS)).weights[[THE, CAT, DOG, BIRD, CLS]]
    assert weights == pytest.approx([0, math.log(2), math.log(4 / 3), math.log(4), 0])


def test_counting_follows_truncation():
    assert fit(["the the cat", "the"], max_tokens=4).weights[CAT] == pytest.approx(math.log(3))


def test_tables_merge_save_and_pickle(tmp_path):
    whole = fit(REFERENCES)
    assert fit(REFERENCES[:3]) + fit(REFERENCES[3:]) == sum(fit([t]) for t in REFERENCES) == whole
    whole.save(tmp_path / "idf")
    assert tm.Idf.load(tmp_path / "idf") == pickle.loads(pickle.dumps(whole)) == whole != fit(TEXTS)


def test_format_version_1_opens():
    table = tm.Idf.load(Path(__file__).with_name("fixtures") / "idf_v1.safetensors")
    assert table == fit(TEXTS)


def test_bad_files_are_refused(tmp_path):
    path = tmp_path / "idf"
    fit(TEXTS).save(path)
    whole = path.read_bytes()
    for damaged in (whole[:-1], whole[:-1] + b"\x01", b"", b"{}"):
        path.write_bytes(damaged)
        with pytest.raises(tm.InputError, match="damaged"):
            tm.Idf.load(path)
    save_arrays(path, "idf", 2, {}, {})
    with pytest.raises(tm.InputError, match="upgrade"):
        tm.Idf.load(path)


def test_bad_input_is_refused():
    other = tm.Idf.fit(TEXTS, encoder="FacebookAI/roberta-base")
    for call, message in [
        (lambda: fit([]), "no texts"),
        (lambda: fit("one text"), "not a column"),
        (lambda: fit(["a", None]), "row 1"),
        (lambda: fit(TEXTS) + other, "different vocabularies"),
        (lambda: tm.load("bertscore", encoder=MINILM, idf=other), "another vocabulary"),
    ]:
        with pytest.raises(tm.InputError, match=message):
            call()
