"""The files and variables that the examples take a reader to have."""

import gzip
import json
import shutil
from pathlib import Path

import pandas

from tests.support.small.factcc import documents
from tests.support.small.grade import dialogues, topic_graph
from tests.support.small.rated import PLACES, rated_rows

ROOT = Path(__file__).parents[2]


def rated():
    rows = rated_rows(24)
    for index, row in enumerate(rows):
        rating = row["human"]["quality"]
        row["human"] = dict.fromkeys(("fluency", "adequacy", "overall"), rating)
        row |= {"id": str(index), "da": rating, "comet": rating + index % 3, "ter": index % 5}
        row |= {"language": ("de-en", "ru-en")[index % 2], "summary": row["references"][0]}
    return rows


def write(folder, cache):
    """Fill ``folder``, and return the variables."""
    shutil.copytree(ROOT / "examples", folder / "examples")
    cache.mkdir()
    Path(topic_graph(cache)).rename(cache / "conceptnet")
    rows, articles = rated(), documents(12)
    claims = [{"source": a["text"], "candidate": a["text"].partition(". ")[0]} for a in articles]
    records = {
        "rated": rows,
        "new": rows[:3],
        "replies": rows[:3],
        "dialogues": dialogues(30),
        "articles": articles,
        "stories": [{"candidate": article["text"]} for article in articles],
        "summaries": claims[:2],
        "claims": claims[:2],
    }
    for name, found in records.items():
        (folder / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in found))
    (folder / "big.jsonl.gz").write_bytes(gzip.compress((folder / "rated.jsonl").read_bytes()))
    table = pandas.DataFrame(rows).drop(columns=["human", "context", "references"])
    table["reference"] = table["summary"]
    table.to_csv(folder / "rated.csv", index=False)
    (folder / "shards").mkdir()
    table.to_parquet(folder / "shards" / "0.parquet")
    old, new, references = (table[name].tolist() for name in ("candidate", "source", "summary"))
    for names, lines in (
        ("hyp old model stories", old),
        ("new ref2", new),
        ("ref ref1 references human", references),
    ):
        for name in names.split():
            (folder / f"{name}.txt").write_text("\n".join(lines) + "\n")
    for name, text in {
        "references/en-de.refA.txt": "\n".join(references),
        "system-outputs/en-de/old.txt": "\n".join(old),
        "system-outputs/en-de/new.txt": "\n".join(new),
        "human-scores/en-de.mqm.seg.score": "".join(f"old {row['da']}\n" for row in rows),
        "metric-scores/en-de/COMET-refA.seg.score": "".join(f"old {r['comet']}\n" for r in rows),
    }.items():
        (folder / "wmt23" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "wmt23" / name).write_text(text)
    vectors = (f"{word} {len(word)} {index} 1\n" for index, word in enumerate(["dog", *PLACES]))
    (folder / "word2vec.txt").write_text("".join(vectors))
    return {"rows": rows, "old": old, "new": new, "references": references}
