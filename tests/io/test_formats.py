"""The files that people have: each gives the right rows, or a message that names the cause."""

import bz2
import json
import lzma
from pathlib import Path

import numpy as np
import openpyxl
import pandas
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import feather

from textmetrics import InputError, TextmetricsWarning
from textmetrics.evaluation import correlate
from textmetrics.io.inputs import Inputs

HYP, REF = ["Bananas are yellow", "Tom & <unk>"], ["Fog delayed the ferry", "We went home early"]
FIELDS = {"candidates": HYP, "references": REF}


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, content):
    if isinstance(content, list):
        content = "".join(json.dumps(row) + "\n" for row in content)
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


def read(name, *optional, **options):
    return Inputs([name], **options).read().fields(["candidates"], ["references", *optional])


def joined(candidates, references, **options):
    parallel = {"candidates": [candidates], "references": [references]}
    found = Inputs(parallel=parallel, **options).read().fields(list(FIELDS))
    return found | {"references": [r[0] if len(r) == 1 else r for r in found["references"]]}


def sgml(tag, texts, writer="a"):
    segments = "".join(f'<seg id="{n}">{text}</seg>\n' for n, text in enumerate(texts, 1))
    return (
        f'<{tag} setid="x">\n<doc sysid="{writer}" docid="d">\n<p>\n{segments}</p></doc></{tag}>\n'
    )


def workbook(name, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(name)
    return name


def saved(stem, texts, ids=(1, 2)):
    """The texts with ids, in every format."""
    frame = pandas.DataFrame({"id": ids, "text": texts})
    frame.to_csv(f"{stem}.csv", index=False)
    frame.to_csv(f"{stem}.tsv", index=False, sep="\t")
    frame.to_parquet(f"{stem}.parquet")
    frame.to_feather(f"{stem}.arrow")
    frame.to_excel(f"{stem}.xlsx", index=False)
    frame.to_json(f"{stem}.json")
    frame.to_json(f"{stem}.jsonl.xz", orient="records", lines=True)
    frame.to_json(f"{stem}.txt", orient="records", lines=True)
    write(f"{stem}.map.json", json.dumps(dict(zip(ids, texts, strict=True))))
    return sorted(map(str, Path().glob(f"{stem}.*")))


def test_parallel_files_of_any_format_are_joined_by_id():
    for candidates in saved("hyp", HYP):
        for references in saved("ref", REF[::-1], ids=(2, 1))[:: 1 if "csv" in candidates else 9]:
            assert joined(candidates, references) == FIELDS, (candidates, references)


def test_files_without_ids_are_joined_by_position():
    references = write("ref.jsonl", [{"id": n, "answer": text} for n, text in enumerate(REF)])
    assert joined(write("hyp.txt", "\n".join(HYP)), references) == FIELDS
    assert joined(write("hyp.txt", "\n".join(HYP) + "\n\n \n"), references) == FIELDS
    assert joined(write("hyp.json", json.dumps(HYP)), references) == FIELDS


@pytest.mark.parametrize(
    ("ids", "cause"),
    [
        ([1, 3], "ref.jsonl lacks the id '2' of hyp.jsonl"),
        ([1, 2, 3], "hyp.jsonl lacks the id '3'"),
        ([1, 1, 2], "ref.jsonl, line 2: the id '1' comes twice"),
        ([1, None], "line 2: the row has no id"),
    ],
)
def test_a_missing_or_repeated_id_is_named(ids, cause):
    hyp = write("hyp.jsonl", [{"id": n, "text": "a"} for n in (1, 2)])
    with pytest.raises(InputError, match=cause):
        joined(hyp, write("ref.jsonl", [{"id": n, "text": "a"} for n in ids]))


def test_syntax_is_never_scored(cli):
    files = {
        (write("h.sgm", sgml("tstset", HYP)), write("r.sgm", sgml("refset", REF))),
        (write("h", sgml("tstset", HYP)), write("r", sgml("refset", REF))),
        (saved("hyp", HYP)[3], saved("ref", REF)[3]),
    }
    for hyp, ref in files:
        assert joined(hyp, ref) == FIELDS
        assert (
            "bleu: 0.0000" in cli("score", "--candidates", hyp, "--references", ref, "-mbleu").err
        )
    assert joined("h.sgm", "r.sgm", format="text")["candidates"][0].startswith("<tstset")


def test_wmt_xml_has_all_sides():
    def side(tag, texts, attribute=""):
        segments = (
            f'<seg id="{n}">{t.replace("&", "&amp;").replace("<", "&lt;")}</seg>'
            for n, t in enumerate(texts)
        )
        return f"<{tag} {attribute}><p>{''.join(segments)}</p></{tag}>"

    sides = (
        side("src", "ab") + side("ref", REF, 'translator="A"') + side("ref", "cd", 'translator="B"')
    )
    sides += side("hyp", HYP, 'system="one"') + side("hyp", "ef", 'system="two"')
    suite = f'<doc id="t" testsuite="x">{side("src", "z")}</doc>'
    write("a.xml", f'<?xml version="1.0"?>\n<dataset><doc id="d">{sides}</doc>{suite}</dataset>')
    assert read("a.xml", "sources", columns={"candidates": ["one"]}) == {
        "candidates": HYP,
        "references": [[REF[0], "c"], [REF[1], "d"]],
        "sources": ["a", "b"],
    }
    with pytest.raises(InputError, match=r"no candidate column .*'one', 'two'"):
        read("a.xml")


def test_references_between_tabs(cli):
    hyp, ref = write("h", "the ferry left at six\n"), write("r", "the ferry left at six\tit went\n")
    command = ["score", "--candidates", hyp, "--references", ref, "-m", "bleu"]
    assert "--num-refs 2" in cli(*command).err and cli(*command).status == 2
    assert "bleu: 100.0000" in cli(*command, "--num-refs", 2).err
    assert "does not hold 3 references" in cli(*command, "--num-refs", 3).err


LISTS = [["the cat sat", "a dog"], ["it's here", 'say "x"', "long " * 30]]


@pytest.mark.parametrize(
    "printed", [str, json.dumps, lambda c: str(tuple(c)), lambda c: str(np.array(c, object))]
)
@pytest.mark.parametrize("column", ["reference", "references", "gold", "mine"])
def test_a_cell_that_is_a_list_is_read_as_one(printed, column):
    pandas.DataFrame({"hyp": HYP, column: list(map(printed, LISTS))}).to_csv("a.csv")
    assert read("a.csv", columns={"references": [column]})["references"] == LISTS


def test_other_cells_stay_text_and_broken_lists_are_named(cli):
    texts = [
        "[1] see note",
        "(1, 2)",
        "[1, 2]",
        '{"a": 1}',
        "[sic]",
        "(see above)",
        '["Hi," I said]',
    ]
    pandas.DataFrame({"hyp": "['a', 'b']", "ref": texts}).to_csv("a.csv")
    assert read("a.csv") == {"candidates": ["['a', 'b']"] * len(texts), "references": texts}
    write("gaps.csv", "hyp,ref\na,\"['a', None]\"\nb,\"['b', nan]\"\n")
    assert "chrf: 100.0000" in cli("score", "gaps.csv", "-m", "chrf").err
    write("broken.csv", "hyp,ref\na,\"['it's', 'b']\"\n")
    assert "line 2: a cell looks like a list" in cli("score", "broken.csv", "-m", "chrf").err


def test_ratings_as_pandas_writes_a_dict():
    human = [{"fluency": np.float64(rating)} for rating in (4.5, 3.5, 1.5)]
    pandas.DataFrame({"human": human, "m": [1, 2, 4]}).to_csv("a.csv", index=False)
    assert correlate("a.csv", scores="m").figure(human="fluency").value == pytest.approx(-1)


def test_a_quotation_that_spans_rows():
    write("a.tsv", 'candidate\treference\na b\t"line one\nline\ttwo"\nc d\tx\n')
    assert read("a.tsv")["references"] == ["line one\nline\ttwo", "x"]
    for name, parting in (("b.csv", ","), ("b.tsv", "\t")):
        text = 'hyp,ref\n"We will win.,We shall.\nmiddle,row\nIt is sure.",It is.\nlast,last\n'
        with pytest.raises(InputError, match=r"line 2: a quotation mark .*line 4.*--no-quotes"):
            read(write(name, text.replace(",", parting)))
        assert [len(read(name, quotes=q)["candidates"]) for q in (False, True)] == [4, 2]
    assert read(write("c.csv", 'hyp,ref\n"Hi, there\nbye",x\n'))["candidates"] == ["Hi, there\nbye"]


RATED = [
    ["id", "human", "m"],
    ["a", 3.5, 0.61],
    ["b", 4.25, 0.72],
    ["c", 1.5, 0.15],
    ["d", 2.75, 0.5],
]


@pytest.mark.parametrize(
    "last", [[["Total", 12, 1.98]], [["Mean", 3, 0.5]], [["Sum:", 12, ""], ["Average", 3, 0.495]]]
)
@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_a_row_of_totals_is_left_out(last, suffix):
    text = "".join(",".join(map(str, row)) + "\n" for row in RATED + last)
    name = write("a.csv", text) if suffix == "csv" else workbook("a.xlsx", data=RATED + last)
    with pytest.warns(TextmetricsWarning, match="(line|row) 6 holds the sums or means"):
        assert correlate(name, scores="m").rows == 4


def test_an_unmarked_total_is_named_and_a_row_near_the_mean_is_data():
    def rows(last):
        text = "".join(",".join(map(str, row)) + "\n" for row in [*RATED, last])
        return correlate(write("a.csv", text), scores="m").rows

    with pytest.raises(InputError, match="line 6 holds the sums"):
        rows(["", 12, 1.98])
    assert rows(["e", 3, 0.495]) == rows(["Total", 2, 0.3]) == 5


def test_a_row_of_units_is_left_out():
    assert read(write("a.csv", "hyp,ref,human\n,,(0-100)\na,b,1\n"))["candidates"] == ["a"]


def test_a_table_with_spaces():
    write("a.csv", "SYS SID RAW.SCR Z.SCR N \na 1 40 -0.6 1 \na  2 55 -0.1 1 \na 3 70 0.4 2 \n")
    assert correlate("a.csv", human="Z.SCR", scores="RAW.SCR").figure().value == pytest.approx(1)
    assert read(write("b.csv", "model output\ntwo words\n"))["candidates"] == ["two words"]


ASKED = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "When?"}]
CHAT = [*ASKED, {"role": "assistant", "content": [{"type": "text", "text": "At six."}]}]
SHARED = [{"from": "human", "value": "When?"}, {"from": "gpt", "value": "At six."}]


@pytest.mark.parametrize(
    ("row", "more"),
    [
        ({"messages": CHAT, "reference": "r"}, {"contexts": [["When?"]]}),
        ({"conversations": SHARED, "reference": "r"}, {"contexts": [["When?"]]}),
        ({"prompt": ASKED, "completion": CHAT[2:], "gold": "r"}, {"contexts": [["When?"]]}),
        ({"doc_id": 0, "target": "r", "resps": [["x"]], "filtered_resps": ["At six."]}, {}),
        ({"label": "r", "predict": "At six."}, {}),
        (
            {
                "user_input": "q",
                "retrieved_contexts": ["s", "t"],
                "response": "At six.",
                "reference": "r",
            },
            {"contexts": ["q"], "sources": [["s", "t"]]},
        ),
        (
            {"question": "q", "contexts": ["s", "t"], "answer": "At six.", "ground_truth": "r"},
            {"contexts": ["q"], "sources": [["s", "t"]]},
        ),
    ],
)
def test_the_rows_of_other_tools(row, more):
    pandas.DataFrame([row]).to_csv("a.csv")
    for name in ("a.csv", write("a.jsonl", [row])):
        assert read(name, *more) == {"candidates": ["At six."], "references": ["r"], **more}


def test_a_path_into_nested_values(cli):
    rows = [
        {"out": {"choices": [{"text": c}]}, "doc": {"en": r}} for c, r in zip(HYP, REF, strict=True)
    ]
    pq.write_table(pa.Table.from_pylist(rows), "a.parquet")
    pandas.DataFrame(rows).to_csv("a.csv")
    paths = {"candidates": ["out.choices.0.text"], "references": ["doc.en"]}
    for name in ("a.parquet", "a.csv", write("a.jsonl", rows)):
        assert read(name, columns=paths) == FIELDS
        same = [
            "--column=candidate=doc.en",
            "--column=reference=doc.en",
            "--keep=out.choices.0.text",
        ]
        assert json.loads(cli("score", name, "-mchrf", *same).out.split("\n")[0])["chrf"] == 100
    whole = cli("score", "a.jsonl", "-mchrf", "--column=candidate=out", "--column=reference=doc.en")
    assert "object with the keys ['choices']; name a path" in whole.err


def test_whole_files_of_columns(monkeypatch):
    frame = pandas.DataFrame({"predictions": HYP, "references": REF})
    texts = [frame.to_json(orient=orient) for orient in ("columns", "split", "index", "table")]
    texts += [json.dumps(frame.to_dict("list"), indent=indent) for indent in (None, 2)]
    for text in texts:
        assert read(write("a.json", text)) == FIELDS, text
    many = {"predictions": ["a" * 100] * 110_000, "references": ["b"] * 110_000}
    assert len(read(write("b.json", json.dumps(many)))["candidates"]) == 110_000


def test_workbooks_arrow_and_other_compressions():
    rows = [["candidate", "reference"], *zip(HYP, REF, strict=True)]
    text = "".join(f"{c}\t{r}\n" for c, r in rows).encode()
    feather.write_feather(pandas.DataFrame(rows[1:], columns=rows[0]), "a.arrow")
    names = [
        write("a.tsv.xz", lzma.compress(text)),
        write("a.tsv.bz2", bz2.compress(text)),
        "a.arrow",
    ]
    names.append(workbook("a.xlsx", notes=[["Run 3"]], data=[["Results"], [], *rows]))
    names.append(workbook("b.xlsx", one=rows[:2], two=rows[::2]))
    for name in names:
        assert read(name) == FIELDS, name
    assert read(workbook("c.xlsx", data=[rows[0], [1969, 2.5]])) == {
        "candidates": ["1969"],
        "references": ["2.5"],
    }


@pytest.mark.full
def test_a_folder_that_datasets_saved():
    import datasets

    data = datasets.Dataset.from_dict({"candidate": HYP, "reference": REF})
    data.save_to_disk("one", num_shards=2)
    assert read("one") == FIELDS
    datasets.DatasetDict(train=data, test=data).save_to_disk("two")
    assert read("two/test") == FIELDS
    with pytest.raises(InputError, match="holds the splits test, train"):
        read("two")


def test_a_colon_in_the_name_and_nanoseconds_are_written(cli):
    times = pa.array([1_700_000_000_123_456_789, None], pa.timestamp("ns"))
    pq.write_table(pa.table({"hyp": HYP, "ref": REF, "at": times}), "a.parquet")
    assert cli("score", "a.parquet", "-mchrf", "--keep=at", "-o", "run:1.parquet").status == 0
    assert (
        pq.read_table(pa.py_buffer(Path("run:1.parquet").read_bytes()))["at"].combine_chunks()
        == times
    )
    assert read("a.parquet") == FIELDS
