import gzip

import numpy as np
import pytest

import textmetrics as tm
from textmetrics.io.vector_files import read_vectors

WORDS = ["cat", "dog", "café", "007"]
VECTORS = np.array([[1, 0, 0.5], [0, 2, -0.25], [3, 4, 0], [0.125, 1e-3, 7]], np.float32)
GLOVE = "".join(f"{w} {' '.join(map(str, v))}\n" for w, v in zip(WORDS, VECTORS, strict=True))
RECORDS = [w.encode() + b" " + v.tobytes() for w, v in zip(WORDS, VECTORS, strict=True)]
FORMS = {
    "glove": GLOVE.encode(),
    "word2vec text": f"4 3\n{GLOVE}".replace("\n", " \n").encode(),
    "word2vec binary": b"4 3\n" + b"\n".join(RECORDS) + b"\n",
    "word2vec binary without line ends": b"4 3\n" + b"".join(RECORDS),
    "numberbatch": ("5 3\n/c/fr/cat 9 9 9\n/c/en/" + GLOVE[:-1].replace("\n", "\n/c/en/")).encode(),
    "windows": f"\ufeff4 3\n{GLOVE}\n".replace("\n", "\r\n").encode(),
    "tabs": GLOVE.replace(" ", "\t").encode(),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_each_form_gives_the_same_table(tmp_path, form, pack):
    (tmp_path / "v").write_bytes(pack(FORMS[form]))
    words, table = read_vectors(tmp_path / "v")
    assert words == WORDS
    assert table.tolist() == [[0, 0, 0], *VECTORS.tolist()]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "no word vectors"),
        (GLOVE.encode() + b"bird 1 2\n", "line 5"),
        (GLOVE.encode() + b"bird 1 2 3 4\n", "line 5"),
        (GLOVE.encode() + b"bird 1,5 2 3\n", "line 5"),
        (GLOVE.encode() + b"bird 1 nan 3\n", "'bird' is not finite"),
        (b"9 3\n" + GLOVE.encode(), "announces 9 vectors"),
        (FORMS["word2vec binary"][:-4], "cut off"),
        (gzip.compress(GLOVE.encode())[:-9], "download it again"),
        (GLOVE.encode("utf-16"), "UTF-16"),
        (GLOVE.replace("\n", "\r").encode(), "CR alone"),
        (GLOVE.encode("cp1252"), "line 3.*UTF-8"),
    ],
)
def test_a_bad_file_is_refused(tmp_path, content, message):
    (tmp_path / "v").write_bytes(content)
    with pytest.raises(tm.InputError, match=message):
        tm.load("wmd", encoder=tmp_path / "v")


def test_classic_wmd_by_hand(tmp_path):
    (tmp_path / "v").write_text(GLOVE + "the 5 5 5\n", encoding="utf-8")
    wmd = tm.load("wmd", encoder=tmp_path / "v", unknown="ignore")
    with pytest.warns(tm.TextmetricsWarning, match="nothing to score"):
        scores = wmd.score(["The Cat, cat and unheard-of dog.", "zebra"], references=["dog", "dog"])
    assert scores.values[0] == pytest.approx(2 / 3 * np.linalg.norm(VECTORS[0] - VECTORS[1]))
    assert scores.values[1] == wmd.worst > 2 * np.linalg.norm([5, 5, 5])
    assert str(tmp_path) not in scores.signature
    assert tm.load(scores.signature).signature == scores.signature


def test_a_binary_vector_may_start_like_a_line_of_text(tmp_path):
    vector = b"12\n?" + np.float32([0.1, 0.3]).tobytes()[:-4] + b"\1\2\3?"
    (tmp_path / "v.bin").write_bytes(b"1 3\ncat " + vector + b"\n")
    assert read_vectors(tmp_path / "v.bin")[1][1].tobytes() == vector
