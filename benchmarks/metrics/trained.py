"""`bleurt` and the tuned MoverScore beside other metrics, on sets that trained neither.

    python -m benchmarks.metrics.trained DATA_FOLDER -m moverscore:preset=tuned -m chrf

Scores are saved as they come, so a stopped run goes on. ``--share`` takes a seeded part of each
set, for slow metrics. Intervals hold 95% of 1,000 resamples of the items.
"""

import random
import re
from collections import defaultdict
from itertools import combinations
from pathlib import Path

import numpy as np
from scipy import stats

import textmetrics as tm
from benchmarks.common import data_parser, markdown_table, read_set, sample
from benchmarks.quality.saved import saved_scores
from textmetrics.text.perturb import perturb

SEEN_EDITS = ("wrong_negation", "wrong_number", "wrong_name", "wrong_role", "wrong_word")
# Kinds that training leaves out: a unit of time, certainty, a link between clauses, a quantifier.
UNSEEN_EDITS = {
    "en": "years/months year/month days/weeks week/year hours/minutes will/might must/may "
    "should/could because/although if/unless all/some every/one since/until from/to",
    "de": "Jahren/Monaten Jahr/Monat Tage/Wochen Woche/Stunde Stunden/Minuten wird/könnte "
    "muss/darf müssen/dürfen kann/muss weil/obwohl alle/einige seit/bis für/gegen",
    "zh": "小时/分钟 个月/年 天/周 将/可能 必须/可以 应该/也许 "
    "因为/尽管 如果/除非 所有/一些 已经/即将",
}


def by(rows, key):
    groups = defaultdict(list)
    for row in rows:
        groups[row[key]].append(row)
    return groups


def estimate(statistic, strata):
    """The mean of a statistic over the strata. Each is a list of items, which are arrays."""
    draw = np.random.default_rng(0)

    def mean(pick):
        return np.nanmean([statistic(np.concatenate(pick(items))) for items in strata])

    again = [
        mean(lambda items: [items[i] for i in draw.integers(len(items), size=len(items))])
        for _ in range(1000)
    ]
    return "{:.3f} ({:.3f} to {:.3f})".format(mean(list), *np.percentile(again, [2.5, 97.5]))


def pearson(pairs):
    return np.corrcoef(*pairs.T)[0, 1]


def kendall(pairs):
    return stats.kendalltau(*pairs.T).statistic


def auc(pairs):
    right = pairs[:, 1] == 1
    wins = stats.rankdata(pairs[:, 0])[right].sum() - right.sum() * (right.sum() + 1) / 2
    return wins / right.sum() / (~right).sum()


def agreements(item):
    """For each two outputs that people rated differently: 1, 0, or a half for the metric's tie."""
    steps = (np.sign(a - b) for a, b in combinations(item, 2))
    return np.array([(1 + ours * theirs) / 2 for ours, theirs in steps if theirs])


class Trial:
    """One metric on each set. A method yields (what, rows, figure)."""

    def __init__(self, spec, args):
        self.folder, self.cache, self.share = args.data, args.cache, args.share
        self.official = spec.removeprefix("official:") if spec.startswith("official:") else None
        self.metric = None if self.official else tm.load(spec, threads=args.threads)

    def some(self, items, most=None):
        return sample(list(items), max(1, round((most or len(items)) * self.share)))

    def scores(self, rows, fields=("references",)):
        if self.official:
            return np.array([row["published"][self.official] for row in rows])
        columns = {field: [row.get(field) or [row["source"]] for row in rows] for field in fields}
        columns["candidates"] = [row["candidate"] for row in rows]
        return saved_scores([self.metric], columns, self.cache)[0]

    def items(self, groups, aspect, fields=("references",)):
        rows = [row for group in groups for row in group]
        both = np.c_[self.scores(rows, fields), [row["human"][aspect] for row in rows]]
        return np.split(both, np.cumsum(list(map(len, groups)))[:-1])

    def wins(self, what, triples):
        """Of (reference, better, worse)."""
        rows = [{"references": [r], "candidate": text} for r, *texts in triples for text in texts]
        better, worse = self.scores(rows).reshape(-1, 2).T
        return what, len(triples), estimate(np.mean, [(better > worse)[:, None]])

    def wmt17(self):
        pairs = by(read_set(self.folder, "wmt17_da"), "subset").values()
        strata = [self.items(self.some(by(rows, "source").values()), "da") for rows in pairs]
        count = sum(len(item) for items in strata for item in items)
        yield "WMT17, r", count, estimate(pearson, strata)
        within = [agreements(item) for items in strata for item in items if len(item) > 1]
        yield "  pairs within an item", sum(map(len, within)), estimate(np.mean, [within])

    def wmt23(self, fields=("references",)):
        """Five outputs for each of 300 items of a language pair."""
        strata, draw = {}, random.Random(0)
        for pair, rows in by(read_set(self.folder, "wmt23_mqm"), "subset").items():
            groups = [draw.sample(own, 5) for own in by(rows, "doc_id").values()]
            strata[pair] = self.items(self.some(groups, 300), "mqm", fields)
        count, name = 5 * sum(map(len, strata.values())), " and ".join(fields)
        yield f"WMT23 with {name}, τ", count, estimate(kendall, strata.values())
        for pair, items in strata.items():
            yield f"  {pair}", 5 * len(items), estimate(kendall, [items])
        within = [list(map(agreements, items)) for items in strata.values()]
        yield "  pairs within an item", count, estimate(np.mean, within)

    def wmt23_both(self):
        return self.wmt23(("references", "sources"))

    def wmt23_sources(self):
        return self.wmt23(("sources",))

    def tac(self):
        rows = [row for row in read_set(self.folder, "tac2008") if row["subset"] != "human"]
        topics = self.items(self.some(by(rows, "doc_id").values()), "pyramid")
        within = np.array(list(map(pearson, topics)))[:, None]
        yield "TAC-2008 pyramid, r", sum(map(len, topics)), estimate(np.mean, [within])

    def answers(self):
        questions = self.some(by(read_set(self.folder, "evouna_test"), "doc_id").values())
        rated = [[r for r in rows if r["human"]["correct"] in (0, 1)] for rows in questions]
        items = self.items(rated, "correct")
        yield "EVOUNA, AUC", sum(map(len, items)), estimate(auc, [items])

    def demetr(self):
        rows = by(read_set(self.folder, "demetr"), "severity")["critical"]
        triples = [(r["references"][0], r["candidate"], r["perturbed"]) for r in rows]
        yield self.wins("DEMETR, critical", self.some(triples, 2000))

    def _good_translations(self):
        """(reference, translation): above 0.5 by direct assessment, or free of MQM errors."""
        later = by(read_set(self.folder, "wmt2122_mqm"), "subset")
        rated = {
            "en": [r for r in read_set(self.folder, "wmt17_da") if r["human"]["da"] > 0.5],
            "de": [r for r in later["wmt22:en-de"] if r["human"]["mqm"] == 0],
            "zh": [r for r in later["wmt22:en-zh"] if r["human"]["mqm"] == 0],
        }
        for language, rows in rated.items():
            good = {r["references"][0]: r["candidate"] for r in rows}
            yield language, [(r, c) for r, c in good.items() if r != c and len(r.encode()) > 40]

    def edits(self):
        for language, good in self._good_translations():
            references, seen, unseen = [reference for reference, _ in good], [], []
            for kind in SEEN_EDITS:
                pool = {"pool": references} if kind not in SEEN_EDITS[:2] else {}
                made = perturb(references, kind, seed=0, **pool)
                own = [(*pair, m.text) for pair, m in zip(good, made, strict=True) if m.applied]
                seen += self.some(own, 100)
            edge = "" if language == "zh" else r"\b"
            for old, new in (swap.split("/") for swap in UNSEEN_EDITS[language].split()):
                own = [(r, c, re.sub(edge + old + edge, new, r, count=1)) for r, c in good]
                unseen += self.some([triple for triple in own if triple[0] != triple[2]], 25)
            yield self.wins(f"Edits, {language}", seen)
            yield self.wins("  of kinds that training left out", unseen)

    def decoding(self):
        """A group is an article's 16 summaries and one of them, said three times."""
        wins, draw = [], random.Random(0)
        for rows in self.some(by(read_set(self.folder, "summeval"), "doc_id").values()):
            texts = [row["candidate"] for row in rows]
            texts.append(" ".join([draw.choice(texts)] * 3))
            utility = self.metric.pairwise(texts, texts)
            wins.append([(utility.sum(axis=1) - utility.diagonal()).argmax() == len(texts) - 1])
        yield "A repeated sample wins", len(wins), estimate(np.mean, [wins])


def main():
    usual = ["wmt17", "wmt23", "tac", "answers", "demetr", "edits", "decoding"]
    parser = data_parser(__doc__)
    parser.add_argument("-m", dest="specs", action="append", help="a spec, or official:COMET")
    parser.add_argument(
        "--sets", nargs="+", default=usual, choices=[*usual, "wmt23_both", "wmt23_sources"]
    )
    parser.add_argument("--share", type=float, default=1.0)
    parser.add_argument("--threads", type=int)
    parser.add_argument("--cache", type=Path, default=Path("build/scores"))
    args = parser.parse_args()
    trials = [Trial(spec, args) for spec in args.specs]
    for name in args.sets:
        lines = zip(*(getattr(trial, name)() for trial in trials), strict=True)
        rows = [[*line[0][:2], *(figure for _, _, figure in line)] for line in lines]
        print(markdown_table(["", "Size", *args.specs], rows), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
