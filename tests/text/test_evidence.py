import json
import random

import numpy as np
import pytest

from textmetrics.text.evidence import Document, document_sentences, summary_sentences

TEXT = (
    "The harbour was quiet. Mira Holt runs the ferry. Gulls sat on the pier. "
    "She sold twelve tickets on Friday. The fog lifted at noon. A storm is expected."
)


def document(*texts, longest=20):
    return Document(texts, lambda parts: np.array([len(p.split()) for p in parts], int), longest)


def retrieved(claim, budget=20, text=TEXT):
    found = document(text)
    return [found.text(found.passages[at]) for at in found.retrieve(claim, budget)]


@pytest.mark.parametrize(
    ("text", "split", "expected"),
    [
        ("Mr. Li left. He came back!  ", "sentences", ["Mr. Li left.", "He came back!"]),
        ("mr . li left . he came back !", "sentences", ["mr . li left .", "he came back !"]),
        ("It sank on Jan. 5 at Acme Inc. docks.", "sentences", None),
        ('he said " go . " we went .', "sentences", ['he said " go . "', "we went ."]),
        ('we went . " go , " he said', "sentences", ["we went .", '" go , " he said']),
        ("- one\n- two", "sentences", ["- one", "- two"]),
        ("One. Two.\n\nThree", "lines", ["One. Two.", "Three"]),
        ("One. Two.\nThree", "none", None),
        (" ... ", "sentences", []),
    ],
)
def test_a_summary_is_split(text, split, expected):
    found = [text[a:b] for a, b in summary_sentences(text, split)]
    assert found == ([text] if expected is None else expected)


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_a_wrapped_document_keeps_its_sentences(end):
    text = "A title\n\nThe ferry\nleft. It sank.".replace("\n", end)
    found = [text[a:b].split() for a, b in document_sentences(text)]
    assert found == [["A", "title"], ["The", "ferry", "left."], ["It", "sank."]]


def test_retrieval_adds_sentences_only_for_words_that_are_not_yet_covered():
    assert retrieved("THE FOG LIFTS .") == ["The fog lifted at noon."]
    assert retrieved("Holt sold twelve tickets.") == [
        "Mira Holt runs the ferry.",
        "She sold twelve tickets on Friday.",
    ]
    assert retrieved("Holt sold twelve tickets.", 7) == ["She sold twelve tickets on Friday."]
    assert " ".join(retrieved("anything", 100)) == TEXT
    assert retrieved("渡轮晚点", 1, "今天下雨。渡轮晚点了。我们回家。") == ["渡轮晚点了。"]


@pytest.mark.parametrize("seed", range(20))
def test_passages_and_windows_leave_no_word_out(seed):
    rng = random.Random(seed)
    pieces = ["ab", "cd", "ef", "gh.", "\n\n", "x" * 300]
    texts = [
        " ".join(rng.choices(pieces, [9, 9, 9, 2, 1, 1], k=rng.randrange(1, 200))) for _ in "ab"
    ]
    found, budget = document(*texts, longest=9), rng.randrange(9, 40)
    assert "".join("".join(map(found.text, found.passages)).split()) == "".join(
        "".join(texts).split()
    )
    assert found.lengths.max() <= 9
    windows = list(found.windows(budget))
    assert {at for window in windows for at in window} == set(range(len(found.passages)))
    assert all(found.lengths[list(window)].sum() <= budget for window in windows)
    assert found.lengths[found.retrieve("ab zz", budget)].sum() <= budget
    if budget >= 18:
        neighbours = {at for window in windows for at in window[:-1]}
        assert neighbours == set(range(len(found.passages) - 1))


def fields(*texts):
    found = Document(texts, lambda parts: np.array([len(p.split()) for p in parts], int), 30, True)
    return [(texts[p.source][p.start : p.stop], found.text(p)) for p in found.passages]


def test_a_record_is_read_field_by_field():
    record = '{"name": "Blue Door", "data": {"parking": {"valetDesk": false}}, "stars": 4.50}'
    assert fields(record) == [
        ('"Blue Door"', "The name is Blue Door."),
        ("false", "It has no parking valet Desk."),
        ("4.50", "The stars is 4.50."),
    ]
    assert fields(record, "Fog.")[2] == ("4.50", "The stars of Blue Door is 4.50.")


@pytest.mark.parametrize("frame", ["[{}, {}]", "{}\n{}\n"])
def test_each_of_several_records_is_named(frame):
    text = frame.format('{"plan": "Basic", "price": 10}', '{"plan": "Pro", "price": null}')
    assert [wording for _, wording in fields(text)[1::2]] == [
        "The price of Basic plan is 10.",
        "The price of Pro plan is unknown.",
    ]


def test_a_long_value_is_read_by_sentences_at_their_escaped_places():
    first, second = 'The "café" 😀 was ' + "very " * 16 + "good.", "We left \ud800."
    written = fields(json.dumps({"review": f"{first}\n{second}"}))
    assert [json.loads(f'"{text}"') for text, _ in written] == [first, second]
    assert [wording for _, wording in written] == [f"review: {first}", "review: We left ?."]


def test_a_table_is_read_cell_by_cell_among_prose():
    text = "Our plans.\n\n| Plan | Price |\n|---|---|\n| Pro | $25 |\n\nAsk us."
    assert fields(text)[-2:] == [
        ("| Pro | $25 |", "The Price of Pro Plan is $25."),
        ("Ask us.",) * 2,
    ]


@pytest.mark.parametrize(
    "text", ["[1] Fog came.", '{"a": 1', '{"a": ""}', "[" * 5000 + "1" + "]" * 5000]
)
def test_what_is_no_usable_json_is_prose(text):
    assert (found := fields(text)) and all(written == wording for written, wording in found)


def test_retrieval_by_meaning_finds_a_sentence_that_shares_no_word():
    alike = {"mist": "fog", "cleared": "lifted"}
    names = sorted({*TEXT.lower().replace(".", "").split()})

    def vectors(words):
        return np.array([[alike.get(w, w) == name for name in names] for w in words], np.float32)

    found = Document([TEXT], lambda parts: np.full(len(parts), 5), 20, vectors=vectors)
    assert found.retrieve("Mist cleared.", 20) == [4]
    assert found.retrieve("Holt sold tickets, gulls sat, mist cleared.", 20) == [1, 2, 3, 4]
    assert retrieved("Mist cleared.", 5) == ["The harbour was quiet."]
