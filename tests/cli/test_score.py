import csv
import gzip
import json
import os
import pty
import signal
import subprocess
import sys
from contextlib import suppress
from datetime import date
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import textmetrics as tm

pytestmark = pytest.mark.usefixtures("toy")

COMMAND = [sys.executable, "-m", "textmetrics", "score", "-m", "toy"]
ROWS = [
    {"id": "007", "candidate": "a b c d", "references": ["a", "b"], "note": "=1+1"},
    {"id": "NA", "candidate": "", "references": "a", "note": -5},
]
SCORED = [
    {"id": "007", "toy": 0.5, "toy.words": 4, "toy.flags": []},
    {"id": "NA", "toy": 0, "toy.words": 0, "toy.flags": ["empty"]},
]


def write(rows, name="in.jsonl"):
    Path(name).write_text("".join(json.dumps(row) + "\n" for row in rows))
    return name


def parsed(text):
    return [json.loads(line) for line in text.splitlines()]


def test_rows_go_to_standard_output_and_all_else_to_standard_error(cli):
    result = cli("score", write(ROWS), "-m", "toy", "--chunk-rows", 1)
    assert (result.status, parsed(result.out)) == (0, SCORED)
    assert result.err.splitlines() == [
        "columns of in.jsonl: candidate = 'candidate', reference = 'references', id = 'id'",
        "2 rows",
        "toy: 0.2500",
        "  toy:scale=1.0",
        "warning: toy: 1 of 2 rows are flagged 'empty'",
    ]


@pytest.mark.filterwarnings("ignore:.*flag 'empty")
def test_chunks_score_as_one_call_does_with_weights_from_the_references(
    cli, write_corpus, tiny_vectors
):
    rows = write_corpus(50)
    spec = f"moverscore:encoder={tiny_vectors},idf=references"
    texts = [row["candidate"] for row in rows]
    whole = tm.load(spec).score(texts, references=[row["references"] for row in rows])
    cli("score", "in.jsonl", "-m", spec, "--chunk-rows", 7, "-o", "o.parquet")
    assert pq.read_table("o.parquet")["moverscore"].to_numpy() == pytest.approx(whole.values)
    summary = json.loads(Path("o.parquet.manifest.json").read_text())["metrics"]["moverscore"]
    assert summary["signature"] == whole.signature
    assert summary["corpus"] == pytest.approx(whole.corpus)

    # A pipe is read twice, and the signature is checked against its references.
    again = [*COMMAND[:-1], whole.signature, "--set", f"encoder={tiny_vectors}"]
    piped = subprocess.run(again, input=Path("in.jsonl").read_bytes(), capture_output=True)
    assert [row["moverscore"] for row in parsed(piped.stdout)] == pytest.approx(whole.values)
    write_corpus(49)
    assert "fitted on other references" in cli(*again[3:], "in.jsonl").err


def test_what_a_library_prints_stays_out_of_the_rows(cli, write_corpus):
    write_corpus(2, {1: "NOISY"})
    result = cli("score", "in.jsonl", "-m", "toy")
    assert (len(parsed(result.out)), "chatter" in result.err) == (2, True)


def test_the_example_file(cli):
    example = Path(__file__).parents[2] / "examples/translations.jsonl"
    rows = parsed(cli("score", example, "-m", "moverscore:preset=fast").out)
    scores = {row["id"]: row["moverscore"] for row in rows}
    assert scores["identical"] == pytest.approx(1)
    assert scores["identical"] > scores["paraphrase"] > scores["unrelated"]


def test_parallel_files_and_two_metrics(cli):
    for name, text in {"h": "a b\n\n", "r1": "a\nx\n", "r2": "b\ny\n"}.items():
        Path(name).write_text(text)
    texts = ["--candidates", "h", "--references", "r1", "--references", "r2"]
    rows = parsed(cli("score", *texts, "-m", "toy", "-m", "toy:name=twice,scale=2").out)
    assert [(row["toy"], row["twice"]) for row in rows] == [(1, 2), (0, 0)]
    assert "id" not in rows[0]


def test_every_output_format_holds_the_same_rows(cli):
    write(ROWS)
    for name in ("o.jsonl", "o.jsonl.gz", "o.jsonl.zst", "o.parquet", "o.csv", "o.tsv"):
        assert cli("score", "in.jsonl", "-m", "toy", "-o", name, "--chunk-rows", 1).status == 0
    assert parsed(Path("o.jsonl").read_text()) == SCORED
    assert parsed(gzip.decompress(Path("o.jsonl.gz").read_bytes())) == SCORED
    assert parsed(pa.input_stream("o.jsonl.zst").read()) == SCORED
    assert pq.read_table("o.parquet").to_pylist() == SCORED
    expected = "id,toy,toy.words,toy.flags\n007,0.5,4.0,\nNA,0.0,0.0,empty\n"
    assert Path("o.csv").read_text() == expected
    assert Path("o.tsv").read_text() == expected.replace(",", "\t")
    manifest = json.loads(Path("o.csv.manifest.json").read_text())
    assert (manifest["rows"], manifest["skipped"]) == (2, 0)
    assert manifest["metrics"] == {
        "toy": {"signature": "toy:scale=1.0", "corpus": 0.25, "flags": {"empty": 1, "truncated": 0}}
    }


def test_text_in_csv_cannot_become_a_formula(cli):
    texts = ["=1+1", "+cmd", "-2+3", "@SUM(A1)", "\t=1", " =1", "a;=1", "-5", "a = b; -c"]
    write({"candidate": "a", "reference": "a", "=k": text} for text in texts)
    out = cli("score", "in.jsonl", "-m", "toy", "--keep", "=k", "--output-format", "csv").out
    assert [row[0] for row in csv.reader(out.splitlines())] == [
        *("'=k", "'=1+1", "'+cmd", "'-2+3", "'@SUM(A1)", "'\t=1", "' =1", "a;'=1"),
        *("-5", "a = b; -c"),
    ]


def test_parquet_keeps_carried_types_and_settles_mixed_ones(cli):
    table = pa.table({"hyp": ["a"], "ref": ["a"], "n": pa.array([1], "int8"), "d": [date.min]})
    pq.write_table(table, "in.parquet")
    cli("score", "in.parquet", "-m", "toy", "--keep", "n", "--keep", "d", "-o", "a.parquet")
    assert pq.read_table("a.parquet").select(["n", "d"]) == table.select(["n", "d"])

    columns = {"id": [1, "x"], "late": [None, 1], "wide": [1, 2.5], "odd": [{}, {}]}
    columns["big"] = [2**60 + 1, 0.5]
    write({"hyp": "a", "ref": "a"} | {k: v[row] for k, v in columns.items()} for row in (0, 1))
    keep = [word for name in columns for word in ("--keep", name)]
    cli("score", "in.jsonl", "-m", "toy", *keep, "-o", "b.parquet", "--chunk-rows", 1)
    as_text = {"id": ["1", "x"], "odd": ["{}", "{}"], "big": [str(2**60 + 1), "0.5"]}
    assert pq.read_table("b.parquet").select(list(columns)).to_pydict() == columns | as_text


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("{broken", "not valid JSON"),
        ('{"references": "a"}', "candidates is missing"),
        ('{"candidate": 7, "references": "a"}', "type int"),
        ('{"candidate": ["a", "b"], "references": "a"}', "type list"),
        ('{"candidate": "a", "references": []}', "is empty"),
        ('{"candidate": "REFUSED", "references": "a"}', "the toy refuses it"),
    ],
)
def test_a_bad_row_stops_the_run_or_keeps_its_place(cli, line, cause):
    good = json.dumps(ROWS[0])
    Path("in.jsonl").write_text("\n".join([good, "", good, line, good, line]))
    stopped = cli("score", "in.jsonl", "-m", "toy", "-o", "o.jsonl", "--chunk-rows", 4)
    assert stopped.status == 2
    assert all(part in stopped.err for part in ("in.jsonl, line 4: ", cause, "--on-error skip"))
    assert os.listdir() == ["in.jsonl"]

    skipped = cli("score", "in.jsonl", "-m", "toy", "--on-error", "skip", "--chunk-rows", 4)
    rows = parsed(skipped.out)
    assert [row["toy"] for row in rows] == [0.5, 0.5, None, 0.5, None]
    assert rows[0]["error"] is None
    assert rows[4]["error"].startswith("in.jsonl, line 6: ")
    assert cause in rows[4]["error"]
    assert "toy: 0.5000" in skipped.err
    assert "2 of 5 rows were skipped" in skipped.err


def test_an_empty_input_gives_an_empty_output(cli):
    write([])
    for name in ("o.jsonl", "o.csv", "o.parquet"):
        assert "has no rows" in cli("score", "in.jsonl", "-m", "toy", "-o", name).err
    assert Path("o.jsonl").read_text() == ""
    assert Path("o.csv").read_text() == "toy,toy.words,toy.flags\n"
    assert pq.read_table("o.parquet").shape == (0, 3)


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        ("missing.jsonl", "there is no file missing.jsonl"),
        ("in.jsonl -m toy", "two metrics are named 'toy'"),
        ("in.jsonl -m toy:name=id", "two columns named 'id'"),
        ("in.jsonl -m nothing", "there is no metric"),
        ("in.jsonl --set scael=2", "did you mean 'scale'"),
        ("in.jsonl --keep nothing", "has no column 'nothing'"),
        ("in.jsonl --column source=note", "toy reads no source"),
        ("in.jsonl --column note", "--column candidate=NAME"),
        ("in.jsonl --threads 0", "threads=0"),
        ("in.jsonl --delimiter ;", "not CSV or TSV"),
        ("in.jsonl --encoding rot13", "not a text encoding"),
        ("in.jsonl --resume", "need an output file"),
        ("in.jsonl --actors 2", "add --ray"),
        ("in.jsonl -o o.xlsx", "cannot tell the format"),
        ("in.jsonl -o no/o.csv", "there is no folder"),
        ("in.jsonl -o o.csv --resume --overwrite", "pass one"),
        ("in.jsonl --output-format parquet", "cannot be streamed"),
        ("in.jsonl --candidates in.jsonl", "not both"),
        ("--candidates in.jsonl", "--references FILE"),
        ("--references in.jsonl", "add --candidates"),
    ],
)
def test_bad_usage_is_named(cli, args, cause):
    write(ROWS)
    result = cli("score", "-m", "toy", *args.split())
    assert (result.status, result.out, os.listdir()) == (2, "", ["in.jsonl"])
    assert cause in result.err


def test_standard_input_may_be_compressed_csv():
    data = gzip.compress("Hypothesis;Reference\r\né b;é\r\n".encode("utf-16"))
    done = subprocess.run(COMMAND, input=data, capture_output=True, check=True)
    assert parsed(done.stdout)[0]["toy"] == 0.5


def test_standard_output_is_not_appended_to_the_input():
    with open(write(ROWS), "ab") as appended:
        assert subprocess.run([*COMMAND, "in.jsonl"], stdout=appended).returncode == 2
    assert parsed(Path("in.jsonl").read_text()) == ROWS


def test_a_reader_that_leaves_gets_no_traceback(write_corpus):
    write_corpus(20_000)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*COMMAND, "in.jsonl"], **pipes) as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read().count(b"\n") == 1
    assert process.returncode == 1


def test_ctrl_c_while_waiting_for_input(write_corpus):
    write_corpus(16_000)
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    # A shell starts a background job with the signal ignored.
    restore = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
    with subprocess.Popen([*COMMAND, "-o", "o.csv"], preexec_fn=restore, **pipes) as process:
        process.stdin.write(Path("in.jsonl").read_bytes())
        process.stdin.flush()
        process.stderr.readline()
        process.send_signal(signal.SIGINT)
        assert process.stderr.read().endswith(b"interrupted\n")
    assert (process.returncode, Path("o.csv").exists()) == (1, False)


def test_a_terminal_gets_a_table_a_bar_and_no_control_codes_from_the_text():
    write([ROWS[0] | {"id": "\x1b]0;x\x07[red]"}])
    screen, terminal = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "100"}
    with subprocess.Popen(
        [*COMMAND, "in.jsonl"], stdout=terminal, stderr=terminal, env=environment
    ):
        os.close(terminal)
        shown = b""
        with suppress(OSError):
            while data := os.read(screen, 4096):
                shown += data
    os.close(screen)
    assert all(part in shown for part in (rb"\x1b]0;x\x07[red]", b"0.5000", b"rows/s"))
    assert b"\x07" not in shown


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "parquet"])
def test_details_are_written_for_each_row_that_has_them(suffix, cli, tmp_path):
    import pandas as pd

    spec, reference = "moverscore:preset=tuned", "It opened in 1969."
    rows = [{"candidate": text, "reference": reference} for text in ("It opened in 1982.", 7, "")]
    (tmp_path / "in.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    out, flags = tmp_path / f"out.{suffix}", ["--details", "--on-error", "skip"]
    result = cli("score", tmp_path / "in.jsonl", "-m", spec, "-m", "chrf", "-o", out, *flags)
    assert result.status == 0, result.err
    read = {"csv": pd.read_csv, "parquet": pd.read_parquet}.get(suffix)
    table = read(out) if read else pd.read_json(out, lines=True, precise_float=True)
    first, _, blank = (
        json.loads(cell) if isinstance(cell, str) else cell for cell in table["moverscore.details"]
    )
    assert list(first) == tm.score(spec, ["It opened in 1982."], references=[reference]).details[0]
    assert "1982" in [span["text"] for span in first] and len(blank) == 0
    assert table["chrf.details"].isna().all()
