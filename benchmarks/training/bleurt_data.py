"""Write the rated files that the shipped `bleurt` was trained and validated on.

    python -m benchmarks.training.bleurt_data DATA_FOLDER OUT_FOLDER

All ratings come onto one scale from 0 to 1. The second stage is mostly direct assessments, with
enough of the rest that it is not forgotten. No Czech is trained on, so that it can validate.
"""

import argparse
import json
import random
from collections import defaultdict
from pathlib import Path

from benchmarks.common import read_set

MAJOR_ERROR = 5
# The raters of this subset charged three times as much as all the others.
HARSH = {"en-de": 3}
PARAGRAPH_SHARE = 0.07


def row(candidate, quality, reference=None, source=None):
    return {"candidate": candidate, "reference": reference, "source": source, "human": quality}


def mqm_items(rows, draw):
    """Each item as (source, reference, {candidate: penalty}). Some are runs of sentences."""
    by_item = defaultdict(dict)
    for r in rows:
        document, _, number = r["doc_id"].rpartition(":")
        by_item[document, int(number)][r["system"]] = r
    keys, items = sorted(by_item), []
    while keys:
        document, first = keys[0]
        count = draw.randint(2, 5) if draw.random() < PARAGRAPH_SHARE else 1
        run = [key for at, key in enumerate(keys[:count]) if key == (document, first + at)]
        keys = keys[len(run) :]
        penalties, source, reference = defaultdict(list), "", ""
        for system in sorted(set.intersection(*(set(by_item[key]) for key in run))):
            own = [by_item[key][system] for key in run]
            source = " ".join(r["source"] for r in own)
            reference = " ".join(r["references"][0] for r in own)
            penalty = -sum(r["human"]["mqm"] / HARSH.get(r["subset"], 1) for r in own)
            penalties[" ".join(r["candidate"] for r in own)].append(penalty)
        if penalties and len((source + reference).encode()) < 1500:
            items.append((source, reference, {c: sum(p) / len(p) for c, p in penalties.items()}))
    return items


def mqm_rows(item, sourced, most, draw):
    source, reference, penalties = item
    anchor = {"source": source} if sourced else {"reference": reference}
    chosen = draw.sample(sorted(penalties), min(most, len(penalties)))
    return [row(c, 1 / (1 + penalties[c] / MAJOR_ERROR), **anchor) for c in chosen]


def da_row(r):
    quality = min(max(0.52 + 0.27 * r["human"]["da"], 0), 1)
    return row(r["candidate"], quality, r["references"][0], r["source"])


def first_stage(news, medical, direct):
    draw, views, rows = random.Random(1), random.Random(0), []
    for items, most in ((news, 12), (medical, 4)):
        for item in items:
            rows += mqm_rows(item, views.random() < 0.5, most, draw)
    for r in direct:
        own = da_row(r)
        if r["subset"] == "cs-en":
            rows.append(own | {"source": None})
            continue
        rows.append(own)
        # The original is a fair translation of its own translation, which gives more languages.
        if (share := draw.random()) < 0.15:
            rows.append(row(r["source"], 0.9, source=r["references"][0]))
        elif share < 0.22:
            rows.append(row(r["source"], 1.0, r["source"]))
    return rows


def second_stage(news, medical, direct):
    draw, rows = random.Random(2), []
    for items, count, most in ((news, 220, 4), (medical, 80, 2)):
        for item in draw.sample(items, count):
            rows += mqm_rows(item, draw.random() < 0.5, most, draw)
    for r in direct:
        sourced = r["subset"] != "cs-en" and draw.random() < 0.08
        rows.append(da_row(r) | ({} if sourced else {"source": None}))
    return rows


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    args, draw = parser.parse_args(), random.Random(0)
    wmt = read_set(args.data, "wmt2122_mqm")
    # WMT22's terms are non-commercial, so it only validates. The medical ru-en is noisy.
    news = mqm_items([r for r in wmt if not r["subset"].startswith("wmt22")], draw)
    later = mqm_items([r for r in wmt if r["subset"].startswith("wmt22")], draw)
    medical = [r for r in read_set(args.data, "bio_mqm") if r["subset"] != "ru-en"]
    medical, wmt16 = mqm_items(medical, draw), read_set(args.data, "wmt16_da")
    direct = read_set(args.data, "wmt15_da") + [r for r in wmt16 if r["subset"] != "cs-en"]
    valid = [da_row(r) for r in wmt16 if r["subset"] == "cs-en"][:200]
    for item in draw.sample(later, 100):
        valid += mqm_rows(item, draw.random() < 0.5, 4, draw)
    files = {
        "stage1": first_stage(news, medical, direct),
        "stage2": second_stage(news, medical, direct),
        "valid": valid,
    }
    args.out.mkdir(parents=True, exist_ok=True)
    for name, rows in files.items():
        lines = (json.dumps(r, ensure_ascii=False) + "\n" for r in rows)
        (args.out / f"{name}.jsonl").write_text("".join(lines), encoding="utf-8")
        print(name, len(rows))


if __name__ == "__main__":
    main()
