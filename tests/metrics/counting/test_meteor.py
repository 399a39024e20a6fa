import pickle
import random
import shutil

import numpy as np
import pytest
from nltk.translate.meteor_score import meteor_score

import textmetrics as tm
from tests.support.nltk_wordnet import nltk_wordnet
from tests.support.samples import CANDIDATES, LONG, REFERENCES, TRICKY_PIECES
from textmetrics.metrics.counting import meteor
from textmetrics.text.wordnet import find_wordnet, open_wordnet

pytestmark = pytest.mark.filterwarnings("ignore::textmetrics.TextmetricsWarning")
SENSES = {
    "noun": ["car auto motor_car", "car wagon", "man guy", "mouse rodent", "Rex dog"],
    "verb": ["run dash hurry", "dash smash"],
    "adj": ["big(a) huge great", "fast quick"],
    "adv": ["fast quick"],
}
IRREGULAR = {"noun": "mice mouse\n", "verb": "ran run\n", "adj": "", "adv": ""}
WORDS = "men mice ran running Cars dashed bigger faster the".split()  # noqa: SIM905
WORDS += [word.partition("(")[0] for part in SENSES.values() for s in part for word in s.split()]


@pytest.fixture(scope="module")
def database(tmp_path_factory):
    """A few senses in WordNet's file format."""
    folder = tmp_path_factory.mktemp("database")
    for (part, senses), tag in zip(SENSES.items(), "nvar", strict=True):
        data, index = "  1 WordNet 0.1 Copyright nobody\n", {}
        for names in map(str.split, senses):
            offset, lemmas = f"{len(data):08}", " ".join(f"{name} 0" for name in names)
            data += f"{offset} 00 {tag} {len(names):02x} {lemmas} 000 | a gloss\n"
            for name in names:
                index.setdefault(name.partition("(")[0].lower(), []).append(offset)
        lines = (f"{w} {tag} {len(at)} 0 {len(at)} 0 {' '.join(at)}\n" for w, at in index.items())
        (folder / f"data.{part}").write_text(data)
        (folder / f"index.{part}").write_text("".join(lines))
        (folder / f"{part}.exc").write_text(IRREGULAR[part])
    return folder


class NoSynonyms:
    def synsets(self, word):
        return []


def check(metric, wordnet, words, **weights):
    draw = random.Random(0)

    def text():
        return " ".join(draw.choices(words, k=draw.randint(0, 25)))

    candidates = [*CANDIDATES, *(text() for _ in range(150))]
    references = [[text] for text in REFERENCES] + [[text(), text()] for _ in range(150)]
    expected = [
        meteor_score([t.split() for t in texts], candidate.split(), wordnet=wordnet, **weights)
        for candidate, texts in zip(candidates, references, strict=True)
    ]
    values = metric.score(candidates, references=references).values
    np.testing.assert_allclose(values, expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize("weights", [{}, {"alpha": 0.5, "beta": 0.2, "gamma": 1}])
def test_equals_nltk_without_synonyms(weights):
    metric = tm.load("meteor:tokenize=none", **weights)
    check(metric, NoSynonyms(), [*WORDS, *TRICKY_PIECES], **weights)


def test_equals_nltk_with_synonyms(database, tmp_path):
    metric = tm.load("meteor:tokenize=none", wordnet=database)
    assert "synonyms=wordnet-0.1@" in metric.signature
    assert metric.score(["big mice"], references=["great rodent"]).values[0] == 1 - 0.5 / 8
    check(metric, nltk_wordnet(database, tmp_path), WORDS)


@pytest.mark.full
def test_equals_nltk_with_the_installed_wordnet(tmp_path):
    assert find_wordnet(), "install WordNet, as .ci/run does"
    place = find_wordnet()
    if not place.is_dir():
        shutil.unpack_archive(place, tmp_path / "unpacked")
        place = tmp_path / "unpacked/wordnet"
    check(
        tm.load("meteor:tokenize=none,synonyms=wordnet"),
        nltk_wordnet(place, tmp_path),
        [*WORDS, *LONG.split()],
    )


def test_punctuation_is_split_off():
    row = {"references": ["Yes the ferry left"]}
    assert tm.score("meteor", ["Yes, the ferry left."], **row).corpus == pytest.approx(
        0.893, abs=1e-3
    )
    assert tm.score("meteor:tokenize=none", ["Yes, the ferry left."], **row).corpus < 0.5


def test_signatures_and_pickles_hold_to_their_wordnet(database, tmp_path, monkeypatch):
    monkeypatch.delenv("WNSEARCHDIR", raising=False)
    monkeypatch.setenv("NLTK_DATA", str(tmp_path))
    shutil.make_archive(tmp_path / "corpora/wordnet", "zip", database.parent, database.name)
    assert tm.load("meteor").signature.count("synonyms=none") == 1
    found = tm.load("meteor:synonyms=auto")
    assert found.signature == tm.load("meteor", wordnet=database).signature
    with pytest.raises(tm.InputError, match=r"was made with wordnet-3\.0@00"):
        tm.load("meteor:synonyms=wordnet-3.0@00")
    with monkeypatch.context() as patch:
        patch.setattr(meteor, "find_wordnet", lambda: None)
        without = tm.load("meteor:synonyms=auto")
        for again in (lambda: tm.load(found.signature), lambda: pickle.loads(pickle.dumps(found))):
            with pytest.raises(tm.InputError, match="there is no WordNet"):
                again()
    assert pickle.loads(pickle.dumps(without)).signature.count("synonyms=none")


def test_a_damaged_database_is_refused(database, tmp_path):
    for place in (tmp_path, tmp_path / "missing", database / "data.noun"):
        with pytest.raises(tm.InputError, match="not a WordNet database"):
            tm.load("meteor", wordnet=place)
    copy = shutil.copytree(database, tmp_path / "converted")
    (copy / "data.noun").write_bytes((copy / "data.noun").read_bytes().replace(b"\n", b"\r\n"))
    with pytest.raises(tm.InputError, match="damaged at the word 'man'"):
        open_wordnet(copy).synonyms("man")
