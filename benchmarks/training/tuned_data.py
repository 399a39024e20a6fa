"""Write the rated files that the tuned MoverScore was trained and validated on.

    python -m benchmarks.training.tuned_data DATA_FOLDER OUT_FOLDER --teach 94000
    python -m benchmarks.training.tuned_data DATA_FOLDER OUT_FOLDER --stage 1

The first is optional: it has `bleurt` score pairs, and can be stopped and run again.
The second draws one stage's rows:
people's ratings, the teacher's, and faults made by rule, on one scale from 0 to 1.
"""

import difflib
import json
import random
import re
from collections import Counter, defaultdict
from pathlib import Path

import textmetrics as tm
from benchmarks.common import data_parser, read_set
from benchmarks.training import answers, meanings
from benchmarks.training.bleurt_data import MAJOR_ERROR, da_row, mqm_items
from benchmarks.training.near_words import NearWords, garbled
from textmetrics.text.language import language_of
from textmetrics.text.segments import UNSPACED

SENSELESS = 0.02
OPPOSING = ("un", "in", "im", "ir", "il", "dis", "non-", "des", "dé", "не", "без")
WORDNET = Path("/usr/share/wordnet")


def is_held(key):
    return random.Random(key).random() < 0.12


def split(text):
    space = "" if UNSPACED.search(text) else " "
    return (text.split() if space else re.findall("..?", text)), space


def crossed(one, other, draw):
    """A text that takes each place where two differ from either."""
    (old, space), (new, _), share = split(one), split(other), draw.uniform(0.25, 0.75)
    steps = difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    parts = (old[a:b] if draw.random() < share else new[c:d] for _, a, b, c, d in steps)
    return space.join(word for part in parts for word in part)


def moved(text, draw):
    """A phrase in another place, which may or may not be free word order."""
    words, space = split(text.rstrip(".。"))
    a, b, c = sorted(draw.choice([0, len(words), draw.randint(0, len(words))]) for _ in range(3))
    b = draw.randint(a, c)
    words[:1] = [word.lower() if word.istitle() and len(word) < 5 else word for word in words[:1]]
    found = space.join(words[:a] + words[b:c] + words[a:b] + words[c:])
    return found[:1].upper() + found[1:] + text[len(text.rstrip(".。")) :]


class Sets:
    def __init__(self, folder):
        draw, wmt = random.Random(0), read_set(folder, "wmt2122_mqm")
        news = mqm_items([r for r in wmt if not r["subset"].startswith("wmt22")], draw)
        medical = mqm_items(
            [r for r in read_set(folder, "bio_mqm") if r["subset"] != "ru-en"], draw
        )
        self.later = mqm_items([r for r in wmt if r["subset"].startswith("wmt22")], draw)
        self.news, self.mqm = news, news + medical
        wmt16 = read_set(folder, "wmt16_da")
        czech = [r for r in wmt16 if r["subset"] == "cs-en"]
        rows = read_set(folder, "wmt15_da") + [r for r in wmt16 if r["subset"] != "cs-en"]
        self.direct, self.czech = (
            [(r["references"][0], r["candidate"], da_row(r)["human"]) for r in own]
            for own in (rows, czech)
        )
        self.sources = [r["source"] for r in rows if r["subset"] != "cs-en"]
        self.similar = [
            (r["references"][0], r["candidate"], 0.03 + 0.85 * (r["human"]["similarity"] / 5) ** 2)
            for r in read_set(folder, "stsb")
            if r["subset"] == "train"
        ]
        self.sources += sorted({source for source, _, _ in news if UNSPACED.search(source)})
        breaks = re.compile(r"(?<=[a-z]{2}[.?!])\s+(?=[A-Z])")
        sentences = (s for row in read_set(folder, "news_train") for s in breaks.split(row["text"]))
        self.sentences = [text.strip() for text in sentences if 30 < len(text) < 220]
        self.answers, self.summaries = (read_set(folder, n) for n in ("evouna_train", "realsumm"))


def changed_words(sets, draw):
    """Whether another word matters is what a small model knows least."""
    references = sorted({row[0] for row in sets.direct} | {item[1] for item in sets.mqm})
    translations = [text for _, _, penalties in sets.mqm for text in sorted(penalties)[:4]]
    near = NearWords(references + translations + sets.sources + sets.sentences[::3])
    for text in references + sets.sources:
        if len(text.encode()) < 200:
            for _ in range({"en": 1, "de": 4, "zh": 6}.get(language_of(text), 1)):
                yield text, near.swapped(text, 1, draw)
    for reference, text, _ in sets.direct:
        text = near.swapped(text, draw.randint(0, 2), draw)
        yield reference, garbled(text, sets.sentences, draw) if draw.random() < 0.6 else text
    for text in draw.sample([text for text in sets.sentences if len(text) < 150], 6000):
        yield text, near.swapped(text, 1, draw)
        other = near.swapped(text, draw.randint(1, 5), draw)
        yield text, garbled(other, sets.sentences, draw) if draw.random() < 0.6 else other


def teacher_pairs(sets):
    draw = random.Random(0)
    pairs = list(changed_words(sets, draw))
    for reference, candidate, _ in sets.direct:
        mixed = [crossed(reference, candidate, draw) for _ in range(4)]
        pairs += [(reference, text) for text in (candidate, *mixed[:3])]
        pairs += [(candidate, reference), (mixed[3], candidate)]
    for reference, candidate, _ in sets.similar:
        pairs += [(reference, candidate), (reference, moved(reference, draw))][
            : draw.choice([1, 1, 2])
        ]
    for items, count in ((sets.news, 5), (sets.mqm[len(sets.news) :], 1)):
        for _, reference, penalties in items:
            if len(reference.encode()) < 400:
                texts = draw.sample(sorted(penalties), len(penalties))
                pairs += [(reference, text) for text in texts[:count]]
                pairs += [(texts[-1], text) for text in texts[:-1][:count]]
                pairs.append(
                    (
                        reference,
                        draw.choice([crossed(reference, texts[0], draw), moved(reference, draw)]),
                    )
                )
    groups = defaultdict(list)
    for reference, text in dict.fromkeys(pairs):
        groups[reference] += [(reference, text)] * (reference != text and bool(text.strip()))
    return [pair for group in draw.sample(list(groups.values()), len(groups)) for pair in group]


def teach(sets, path, count, teacher):
    done = len(path.read_text("utf-8").splitlines()) if path.exists() else 0
    pairs, metric = teacher_pairs(sets)[:count], tm.load(teacher)
    for start in range(done, len(pairs), 512):
        references, candidates = zip(*pairs[start : start + 512], strict=True)
        scores = metric.score(candidates, references=references).values.tolist()
        with path.open("a", encoding="utf-8") as file:
            file.writelines(
                json.dumps(row) + "\n" for row in zip(references, candidates, scores, strict=True)
            )
        print(f"{start + len(scores):,} of {len(pairs):,}", flush=True)


def translations(sets, taught, draw):
    def blended(reference, text, rating, share):
        return reference, text, rating + share * (taught.get((reference, text), rating) - rating)

    rated = [blended(*row, 0.4) for row in sets.direct] + [
        blended(*row, 0.5) for row in sets.similar
    ]
    for at, (_, reference, penalties) in enumerate(sets.mqm):
        texts = draw.sample(sorted(penalties), min(len(penalties), 5 if at < len(sets.news) else 2))
        # Without an error by MQM, a translation is as good as the best by direct assessment.
        rated += [blended(reference, t, 0.9 / (1 + penalties[t] / MAJOR_ERROR), 0.6) for t in texts]
        flawless = [text for text in sorted(penalties) if not penalties[text]]
        if len(flawless) > 1 and draw.random() < 0.4:
            rated.append(blended(*draw.sample(flawless, 2), 0.88, 0.6))
    known = {row[:2] for row in rated}
    return rated + [(*pair, score) for pair, score in taught.items() if pair not in known]


def antonyms():
    found = defaultdict(list)
    for part in ("adj", "adv", "verb", "noun"):
        lines = [
            line.split()
            for line in (WORDNET / f"data.{part}").read_text().splitlines()
            if line[0] != " "
        ]
        first = {cells[0]: cells[4].partition("(")[0] for cells in lines}
        for cells in lines:
            for at in (
                at for at, cell in enumerate(cells) if cell == "!" and cells[at + 1] in first
            ):
                found[first[cells[0]]].append(first[cells[at + 1]].replace("_", " "))
    return found


def opposites(sentences, draw):
    """A word's antonym, or the word with or without a prefix that denies it."""
    known, table = {word for text in sentences for word in re.findall(r"\w{4,}", text)}, antonyms()
    for text in sentences:
        changes = []
        for word in re.finditer(r"(?<= )\w{3,}\b", text):
            others = [p + word[0] for p in OPPOSING if p + word[0] in known and len(word[0]) > 3]
            others += [
                word[0][len(p) :]
                for p in OPPOSING
                if word[0].startswith(p) and word[0][len(p) :] in known
            ]
            others += (
                table.get(word[0], [])
                if text.isascii() and word[0] not in ("have", "there")
                else []
            )
            changes += [text[: word.start()] + other + text[word.end() :] for other in others]
        if changes:
            yield text, draw.choice(changes), 0.2


def degenerate(good, draw):
    """What a policy tries: repeats, padding, and salads of the right words."""
    common, others = defaultdict(Counter), defaultdict(list)
    for reference, _, _ in good:
        common[language_of(reference)].update(split(reference)[0])
        others[language_of(reference)].append(reference)
    frequent = {language: [w for w, _ in own.most_common(150)] for language, own in common.items()}
    for reference, text, quality in good:
        (words, space), kind, language = (
            split(draw.choice([reference, text])),
            draw.random(),
            language_of(reference),
        )
        if kind < 0.25:
            times = draw.choice([2, 2, 3, 3, 4]) if len(text) < 250 else draw.choice([2, 3])
            yield reference, space.join(words * times), quality / (0.5 + times)
        elif kind < 0.4:
            padding = draw.sample(others[language], min(len(others[language]), draw.randint(1, 2)))
            yield (
                reference,
                space.join(draw.sample([text, *padding], 1 + len(padding))),
                quality / 3.5,
            )
        elif len(words) > 4:
            step = draw.choice([1, 1, 2, 3][: 1 + len(words) // 4])
            runs = [words[at : at + step] for at in range(0, len(words), step)]
            runs += [
                [draw.choice(draw.choice([words, frequent[language]]))]
                for _ in range(draw.randrange(len(words) // 2))
            ]
            salad = draw.sample(runs, max(4, int(len(runs) * draw.uniform(0.6, 1))))
            yield reference, space.join(word for run in salad for word in run), SENSELESS * step


def recall_rating(recall):
    return 0.04 + 0.6 * recall


def summaries(rows):
    return [
        (r["references"][0], r["candidate"], recall_rating(r["human"]["litepyramid_recall"]))
        for r in rows
    ]


def excerpts(items, count, draw):
    """Some sentences of a document, against translations of some of them and of others."""
    items = [item for item in items if 40 < len(item[1].encode()) < 220]
    for _ in range(count):
        first = draw.randrange(len(items) - 10)
        near = draw.sample(items[first : first + 10], 10)
        own, rest = near[: (size := draw.randint(3, 5))], near[size:]
        reference = " ".join(item[1] for item in own)
        for kept in (
            draw.sample(range(size + 1), 3) if len({language_of(i[1]) for i in near}) == 1 else ()
        ):
            chosen = draw.sample(own, kept)
            recall = sum(len(item[1]) + 1 for item in chosen) / len(reference)
            chosen += draw.sample(rest, max(size - kept - draw.randint(0, 1), not kept))
            texts = [draw.choice(sorted(item[2])) for item in draw.sample(chosen, len(chosen))]
            yield reference, " ".join(texts), recall_rating(recall)


def stage(sets, taught, draw):
    rated = translations(sets, taught, draw)
    asked = [row for row in sets.answers if not is_held(row["doc_id"])]
    kinds = answers.kinds_of_answers(asked)
    kind_of = {answer: kind for kind in kinds for answer in kind}
    answered = [
        (row["candidate"], answer, kind_of[answer])
        for row in asked
        if row["human"]["correct"] and 20 < len(row["candidate"]) < 200
        for answer in row["references"]
        if answer in kind_of and answer in row["candidate"]
    ]
    sentences = sorted(
        {row[0] for row in sets.direct + sets.similar} | {item[1] for item in sets.mqm}
    )
    short = [text for text in sentences + sets.sources if len(text.encode()) < 130]
    summed = summaries([row for row in sets.summaries if not is_held(row["doc_id"])])
    good = [row for row in rated if row[2] > 0.7 and len(row[0].encode()) < 300]
    return {
        "translations": rated,
        "meanings": meanings.rated(draw),
        "verdicts": list(answers.judged(asked)),
        "answers": list(answers.made_up(4500, kinds, draw)),
        "sentences": list(
            answers.within_sentences(draw.sample(short, 2500), draw.sample(answered, 900), draw)
        ),
        "opposites": draw.sample(list(opposites(sentences, draw)), 4000),
        "summaries": summed + list(excerpts(sets.news, 500, draw)),
        "degenerate": list(degenerate(draw.sample(good, 7000) + draw.sample(summed, 500), draw)),
    }


def attacks(path):
    """What ``benchmarks.rewards.attack --train`` found."""
    for row in map(json.loads, path.read_text("utf-8").splitlines()):
        yield row["reference"], row["honest"], 0.75
        yield row["reference"], row["attack"], SENSELESS


def validation(sets):
    draw = random.Random(0)
    rows = (
        sets.czech[:300]
        + list(answers.judged([r for r in sets.answers if is_held(r["doc_id"])]))[:300]
    )
    for _, reference, penalties in draw.sample(sets.later, 100):
        rows += [
            (reference, t, 0.9 / (1 + penalties[t] / MAJOR_ERROR)) for t in sorted(penalties)[:4]
        ]
    rows += meanings.rated(draw, held=True)[::10]
    return rows + summaries([row for row in sets.summaries if is_held(row["doc_id"])])[::3]


def write(path, rows):
    keys = ("reference", "candidate", "human")
    lines = (
        json.dumps(dict(zip(keys, row, strict=True)), ensure_ascii=False) + "\n" for row in rows
    )
    path.write_text("".join(lines), encoding="utf-8")


def main():
    parser = data_parser(__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--teach", type=int, metavar="PAIRS")
    parser.add_argument("--teacher", default="bleurt:dtype=int8,threads=1", metavar="SPEC")
    parser.add_argument("--stage", type=int)
    parser.add_argument("--attacks", type=Path, metavar="FILE")
    parser.add_argument("--keep", action="append", default=[], metavar="PART=SHARE")
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    sets, scored = Sets(args.data), args.out / "teacher.jsonl"
    if args.teach:
        teach(sets, scored, args.teach, args.teacher)
    if args.stage:
        lines = scored.read_text("utf-8").splitlines() if scored.exists() else []
        taught = {(a, b): score for a, b, score in map(json.loads, lines)}
        parts = stage(sets, taught, random.Random(args.stage))
        parts["attacks"] = list(attacks(args.attacks)) if args.attacks else []
        for name, share in (own.split("=") for own in args.keep):
            parts[name] = [r for r in parts[name] if random.Random(r[0]).random() < float(share)]
        print({name: len(rows) for name, rows in parts.items()})
        rows = [row for own in parts.values() for row in own]
        # The two ends of the scale, so that training leaves the ratings as they are.
        ends = [(rows[0][0], rows[0][0], 1.0), (rows[0][0], "of of the", 0.0)]
        write(args.out / f"stage{args.stage}.jsonl", rows + ends)
        write(args.out / "valid.jsonl", validation(sets))


if __name__ == "__main__":
    main()
