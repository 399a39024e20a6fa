"""Every form of a file gives the rows of the clean one, or a message that names the cause."""

import csv
import gzip
import io
import json
import logging
import random
import warnings

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from textmetrics import InputError, TextmetricsWarning
from textmetrics.io import streams
from textmetrics.io.blocks import MAX_DEPTH
from textmetrics.io.inputs import Inputs
from textmetrics.io.text import MAX_ROW_CHARACTERS

PAIRS = [
    ("A café, “quoted”; and more", "The café’s €5"),
    ("NA", "null"),
    ("007", "1e3"),
    ('"Yes," she said', 'a 5" nail'),
    ("", "an empty candidate"),
    ("two\nlines", "a\ttab"),
    (" padded ", "=1+1"),
]
ONE_LINE = [pair for pair in PAIRS if "\n" not in pair[0]]
RECORDS = [{"candidate": c, "reference": r} for c, r in PAIRS]


def table(rows=PAIRS, header=("candidate", "reference"), **dialect):
    out = io.StringIO()
    csv.writer(out, lineterminator="\n", **dialect).writerows([header, *rows])
    return out.getvalue()


def json_lines(records=RECORDS, **options):
    return "".join(json.dumps(record, ensure_ascii=False, **options) + "\n" for record in records)


def pairs(source):
    fields = source.read().fields(["candidates", "references"])
    return list(zip(fields["candidates"], fields["references"], strict=True))


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


LAYOUTS = {
    "a.jsonl": json_lines(),
    "blank-lines.jsonl": "\n" + json_lines().replace("}\n", "}\n \n"),
    "lines-named.json": json_lines(),
    "array.json": json.dumps(RECORDS, ensure_ascii=False),
    "indented.json": json.dumps(RECORDS, ensure_ascii=False, indent=2),
    "indented.jsonl": json_lines(indent=2),
    "json-without-suffix": json_lines(),
    "a.csv": table(),
    "all-quoted.csv": table(quoting=csv.QUOTE_ALL),
    "semicolons.csv": table(delimiter=";"),
    "stated.csv": "sep=|\n" + table(delimiter="|"),
    "title.csv": "Results, run 3\n\n" + table(),
    "padded-title.csv": "Predictions;\n;\n" + table(delimiter=";"),
    "empty-rows.csv": table([(), *PAIRS[:2], ("", ""), (), *PAIRS[2:], ("", "")]),
    "empty-columns.csv": table([("", *p, "") for p in PAIRS], ("", "candidate", "reference", "")),
    "other-names.csv": table(header=(" Hypothesis ", "REFERENCE")),
    "a.tsv": table(delimiter="\t"),
    "unicode-text.txt": table(delimiter="\t"),
}
SAVED = {
    "utf-8": lambda text: text.encode(),
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16-be without mark": lambda text: text.encode("utf-16-be"),
    "utf-32": lambda text: text.encode("utf-32"),
    "windows-1252": lambda text: text.encode("cp1252"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "no last line end": lambda text: text.removesuffix("\n").encode(),
    "gzip": lambda text: gzip.compress(text.encode()[:50]) + gzip.compress(text.encode()[50:]),
    "zstd": lambda text: pa.compress(text.encode(), "zstd", asbytes=True),
}


@pytest.mark.filterwarnings("ignore:.*is read as")
@pytest.mark.parametrize("saved", SAVED)
def test_every_layout_however_saved(write, saved):
    for name, text in LAYOUTS.items():
        assert pairs(Inputs([write(name, SAVED[saved](text))])) == PAIRS, name


@pytest.mark.filterwarnings("ignore:.*is read as")
@pytest.mark.parametrize("saved", SAVED)
def test_parallel_files_however_saved(write, saved):
    texts = ["".join(f"{pair[side]}\n" for pair in ONE_LINE) for side in (0, 1)]
    hyp, ref = (write(name, SAVED[saved](t)) for name, t in zip("hr", texts, strict=True))
    assert pairs(Inputs(parallel={"candidates": [hyp], "references": [ref]})) == ONE_LINE


@pytest.mark.parametrize("saved", ["utf-8", "utf-16", "crlf", "gzip"])
def test_block_edges_fall_anywhere(write, monkeypatch, saved):
    rng = random.Random(0)
    text = lambda: "x" + "".join(rng.choices('ab ,;"\n\té語🙂\\{[', k=rng.randrange(30)))  # noqa: E731
    rows = [(text(), text()) for _ in range(200)]
    records = [{"candidate": c, "reference": r} for c, r in rows]
    array = json.dumps(records, ensure_ascii=False, indent=1)
    for name, content in {
        "a.csv": table(rows),
        "a.json": array,
        "a.jsonl": json_lines(records),
    }.items():
        path = write(name, SAVED[saved](content))
        for size in (61, 64, 257):
            monkeypatch.setattr(streams, "BLOCK_BYTES", size)
            assert pairs(Inputs([path])) == rows, (name, size)
            assert [len(chunk) for chunk in Inputs([path]).chunks(64)] == [64, 64, 64, 8]


def test_parquet_plain_and_compressed(write, tmp_path):
    pq.write_table(pa.Table.from_pylist(RECORDS), tmp_path / "a.parquet", row_group_size=3)
    stored = (tmp_path / "a.parquet").read_bytes()
    for path in (tmp_path / "a.parquet", write("b", stored), write("c.gz", gzip.compress(stored))):
        assert pairs(Inputs([path])) == PAIRS


def test_only_a_line_end_ends_a_parallel_row(write):
    lines = ["a\u2028b", "c\x0cd", "", "e\x85f\x1cg", "h\ri", ""]
    path = write("a.txt", "".join(f"{line}\n" for line in lines))
    assert Inputs(parallel={"candidates": [path]}).read().fields(["candidates"]) == {
        "candidates": lines
    }


def test_unequal_parallel_files_are_refused_before_the_first_chunk(write):
    hyp, ref = write("hyp.txt", "a\n" * 9001), write("ref.txt", "a\n" * 9000)
    with pytest.raises(InputError, match=r"hyp.txt has 9001 lines but .*ref.txt has 9000"):
        next(Inputs(parallel={"candidates": [hyp], "references": [ref]}).chunks(1))


def test_several_references(write):
    expected = [("a", ["b", "c"]), ("d", ["e"])]
    forms = {
        "numbered.csv": "prediction,ref_1,ref_2\na,b,c\nd,,e\n",
        "json.csv": table([(c, json.dumps(r)) for c, r in expected], ("candidate", "references")),
        "pandas.csv": table(expected, ("candidate", "references")),
    }
    for name, text in forms.items():
        assert pairs(Inputs([write(name, text)])) == expected
    parallel = {
        "candidates": [write("h", "a\nd\n")],
        "references": [write("r1", "b\n\n"), write("r2", "c\ne\n")],
    }
    assert pairs(Inputs(parallel=parallel)) == expected


def test_tab_separated_text_without_quoting(write):
    rows = [('"Stop," he said', '"Open'), ("b", 'closed"'), ('"Hi."', "c")]
    path = write("a.tsv", "hyp\tref\n" + "".join(f"{c}\t{r}\n" for c, r in rows))
    with pytest.warns(TextmetricsWarning, match="line 4: .*kept as text; pass --quotes"):
        assert pairs(Inputs([path])) == rows
    with warnings.catch_warnings(action="error"):
        assert pairs(Inputs([path], quotes=False)) == rows


def test_the_choice_of_columns_is_logged_and_can_be_overridden(write, caplog):
    path = write("a.csv", "Title\nPrediction,Gold,mine\na,b,c\n")
    with caplog.at_level(logging.INFO):
        assert pairs(Inputs([path])) == [("a", "b")]
    assert "candidate = 'Prediction', reference = 'Gold'" in caplog.text
    assert "the header is line 2" in caplog.text
    assert pairs(Inputs([path], columns={"candidates": ["MINE"]})) == [("c", "b")]


def test_a_late_key_does_not_change_the_choice(write, monkeypatch):
    monkeypatch.setattr(streams, "BLOCK_BYTES", 64)
    records = [{"hyp": "a", "ref": "b"}] * 9 + [{"hyp": "a", "ref": "b", "candidate": "c"}]
    assert pairs(Inputs([write("a.jsonl", json_lines(records))])) == [("a", "b")] * 10


def test_globs_and_folders(write, tmp_path):
    write("d/b.csv", table(PAIRS[3:]))
    write("d/a.jsonl.gz", gzip.compress(json_lines(RECORDS[:3]).encode()))
    for name in ("d/README.txt", "d/_SUCCESS", "d/.a.csv", "d/x.csv.manifest.json"):
        write(name, "not data")
    assert pairs(Inputs([tmp_path / "d"])) == PAIRS
    assert pairs(Inputs([tmp_path / "d/[ab].*"])) == PAIRS


def test_json_numbers_are_not_rounded(write):
    path = write("a.jsonl", '{"id": 123456789012345678901234567890, "x": NaN}\n{"id": 1}\n')
    assert Inputs([path]).read().column("id") == [123456789012345678901234567890, 1]


@pytest.mark.parametrize(
    ("encoding", "row"),
    [
        ("cp1252", ("Müller ging über die Straße", "El niño está aquí")),
        ("cp1251", ("привет", "мир")),
        ("cp1250", ("Příliš žluťoučký kůň", "úpěl ďábelské ódy")),
        ("shift_jis", ("テスト", "テキスト")),
        ("gbk", ("渡轮因为大雾晚点了", "你好")),
    ],
)
def test_another_encoding_is_read_and_named(write, encoding, row):
    rows = [("plain", "ASCII")] * 100_000 + [row]
    path = write("a.csv", table(rows).encode(encoding))
    with pytest.warns(TextmetricsWarning, match="is read as .*--encoding"):
        assert pairs(Inputs([path]))[-1] == row
    assert pairs(Inputs([path], encoding=encoding))[-1] == row


GOOD = b'{"candidate": "\xc3\xa9", "reference": "b"}\n'
BAD_ROWS = {
    "syntax.jsonl": (b'{"candidate": "a\n', "not valid JSON"),
    "array.jsonl": (b"[1]\n", "is an array"),
    "bytes.jsonl": (b'{"candidate": "\xe9"}\n', "not valid UTF-8"),
    "surrogate.jsonl": (b'{"candidate": "\\ud800"}\n', "surrogate"),
    "deep.jsonl": (b'{"a":' + b"[" * (MAX_DEPTH + 1) + b"]" * (MAX_DEPTH + 1) + b"}\n", "nested"),
    "deeper.jsonl": (b'{"a":' + b"[" * 100_000 + b"]" * 100_000 + b"}\n", "nested"),
    "long.jsonl": (b'{"candidate": "' + b"a" * (MAX_ROW_CHARACTERS + 2**21) + b'"}\n', "longer"),
    "wide.csv": (b"a,b,c\n", "3 cell"),
    "narrow.csv": (b"a\n", "1 cell"),
    "open.csv": (b'"a,b\n', "not closed"),
    "header.csv": (b"candidate,references\n", "repeats the header"),
}


@pytest.mark.parametrize("name", BAD_ROWS)
def test_a_bad_row_stops_or_keeps_its_place(write, name):
    bad, cause = BAD_ROWS[name]
    before, good = (b"candidate,references\n", "é,b\n".encode()) if "csv" in name else (b"\n", GOOD)
    source = Inputs([write(name, before + good + bad + good + good)])
    with pytest.raises(InputError, match=f"{name}, line 3: .*{cause}"):
        source.read()
    [rows] = source.chunks(10, skip_errors=True)
    assert list(rows.errors) == [1]
    assert rows.column("candidate") == ["é", None, "é", "é"]
    assert rows.place(3).endswith("line 5")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "hypothesis,prediction,ref\na,b,c\n", "'hypothesis', 'prediction' could be"),
        ("a.csv", "ref,ref,hyp\na,b,c\n", "could be the reference"),
        ("a.csv", "x,y\na,b\n", "no candidate column .*'x', 'y'.*--column"),
        ("a.txt", "just some text\n", "plain text.*--candidates"),
        ("a.json", '[{"hyp": "a"},\n{"hyp": "b"}', "line 2: the array is not closed"),
        ("a.json", '[{"hyp": "a"},\n\n{"hyp": b}]', "line 3: not valid JSON"),
        ("a.json", "[" + '{"a":' * 50_000, "nested"),
        ("a.jsonl.gz", gzip.compress(GOOD * 99)[:-9], "cut short"),
        ("a.jsonl.zst", pa.compress(GOOD * 99, "zstd", asbytes=True)[:-5], "cut short"),
        ("a.parquet", "PAR1 and no more", "not a Parquet file"),
        ("a.csv", b"PK\x03\x04rest", "not a workbook"),
        ("a.csv", bytes(100), "zero bytes"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_what_cannot_be_read_is_named(write, name, content, cause):
    with pytest.raises(InputError, match=cause):
        pairs(Inputs([write(name, content)]))
