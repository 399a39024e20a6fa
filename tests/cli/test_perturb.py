import json

import pytest

from textmetrics.text.perturb import perturb

STORIES = ["Ann had a bike. She rode it. It broke.", "Tom baked, too. He was late. We ate."]


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(rows, name="in.jsonl"):
    with open(name, "w") as file:
        file.writelines(json.dumps(row) + "\n" for row in rows)
    return name


def read(result):
    assert result.status == 0, result.err
    return [json.loads(line) for line in result.out.splitlines()]


def test_each_row_and_kind_gives_what_the_function_gives(cli):
    name = write({"id": at, "output": s, "system": "a", "human": 5} for at, s in enumerate(STORIES))
    kinds = ("--kind", "reordering", "--kind", "union")
    rows = read(cli("perturb", name, *kinds, "--seed", 7, "--tagger", "none", "--keep", "system"))
    assert rows[0] == {
        "id": 0,
        "references": [STORIES[0]],
        "system": "a",
        "candidate": "Ann had a bike. It broke. She rode it.",
        "original": STORIES[0],
        "kind": "reordering",
        "applied": ["reordering"],
        "spans": [],
    }
    expected = perturb(STORIES, "union", seed=7, tagger="none")
    assert [row["candidate"] for row in rows[1::2]] == [result.text for result in expected]


@pytest.mark.parametrize("output", ["o.jsonl", "o.jsonl.gz", "o.csv", "o.tsv", "o.parquet"])
def test_score_reads_the_output(cli, tmp_path, output):
    (tmp_path / "in.txt").write_text("\n".join(STORIES))
    assert cli("perturb", "in.txt", "--kind", "reordering", "-o", output).status == 0
    assert {path.name for path in tmp_path.iterdir()} == {"in.txt", output}
    scores = read(cli("score", output, "-m", "rouge1", "-m", "rouge2"))
    assert [row["rouge1"] for row in scores] == [1, 1]
    assert all(row["rouge2"] < 1 for row in scores)


def test_sentences_prompts_and_a_pool_are_read(cli, tmp_path):
    (tmp_path / "in.csv").write_text('sentences\n"[""A b. C d."", ""E f.""]"\n')
    prompted = write([{"context": "A b. C d.", "candidate": "A b. C d. E f.", "references": ["r"]}])
    pool = write([{"text": "Lent."}], "pool.jsonl")
    for name in ("in.csv", prompted):
        (row,) = read(cli("perturb", name, "--kind", "sentence_substitution", "--pool", pool))
        assert row["candidate"] == "A b. C d. Lent."
    assert row["references"] == ["r"]


def test_rows_that_cannot_change_are_kept_and_counted(cli):
    result = cli(
        "perturb", write([{"text": "Hi."}, {"text": STORIES[0]}]), "-k", "reordering", "-q"
    )
    assert [row["applied"] for row in read(result)] == [[], ["reordering"]]
    assert result.err == "warning: reordering does not apply to 1 of 2 rows, which are unchanged\n"


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["--kind", "shuffle"], "no perturbation 'shuffle'"),
        (["--kind", "reordering", "--graph", "g"], "graph has no effect"),
        (["--kind", "reordering", "-o", "in.jsonl", "--overwrite"], "input"),
        (["--kind", "reordering", "-o", "out.xls"], "cannot tell the format"),
        (["--kind", "reordering", "--keep", "nothing"], "no column 'nothing'"),
        (["--kind", "reordering", "--column", "candidate=score"], "in.jsonl, line 1"),
    ],
)
def test_bad_usage_is_refused(cli, args, message):
    result = cli("perturb", write([{"candidate": STORIES[0], "score": 3}]), *args)
    assert (result.status, result.out) == (2, "")
    assert message in result.err
