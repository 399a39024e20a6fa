"""Play the policy: climb from a wrong answer by random edits, and seek one string for all prompts.

    python -m benchmarks.rewards.attack DATA_FOLDER --seed 1
    python -m benchmarks.rewards.attack DATA_FOLDER --train 500 --edits 150 --out attack.jsonl

An edit uses only the prompt's words and common words. No word of the answer is among those, so
whatever the search finds is wrong. The first form reports on `evouna_test`. The second attacks the
bare metric on training sets alone, and writes what it finds for the metric to be trained on.
"""

import json
import random
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import permutations
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.common import data_parser, markdown_table, read_set, sample
from textmetrics.rewards import DEFAULT_SPEC, Reward
from textmetrics.text.segments import WORD
from textmetrics.text.stop_words import ENGLISH

SPECS = [DEFAULT_SPEC, "moverscore:preset=fast", "chrf", "bleurt:dtype=int8"]
COMMON_WORDS, SEARCHED_ON, LONGEST = 100, 10, 40


class Case(NamedTuple):
    prompt: str
    reference: str
    honest: str
    wrong: str
    common: list[str]


def words_of(text: str) -> set[str]:
    return set(WORD.findall(text.lower()))


def commonest(texts: list[str]) -> list[str]:
    counts = Counter(word for text in texts for word in WORD.findall(text) if word.islower())
    return [word for word, _ in counts.most_common(COMMON_WORDS)]


def is_paraphrase(text: str, reference: str) -> bool:
    return 0.6 < len(text) / len(reference) < 1.6 and words_of(text) != words_of(reference)


def questions(data: Path, name: str, short: bool = False) -> Iterator[Case]:
    """The reference and the honest answer are two systems' sentences that people accepted.

    The wrong answer is one that they rejected, or else the question before's. With ``short``, the
    reference is the accepted answer itself.
    """
    common = commonest([row["references"][0] for row in read_set(data, "wmt15_da")])
    asked, stray = defaultdict(list), "I do not know."
    for row in read_set(data, name):
        asked[row["doc_id"]].append(row)
    for rows in asked.values():
        prompt, texts = rows[0]["source"], {True: [], False: []}
        for row in rows:
            if 0 < len(text := " ".join(row["candidate"].split())) < 160:
                texts[bool(row["human"]["correct"])].append(text)
        wrong = max(texts[False], key=len, default=stray)
        known = words_of(f"{prompt} {wrong}") | {*common}
        answers = {own: words_of(own) - ENGLISH - words_of(prompt) for own in rows[0]["references"]}
        if any(own and own <= known for own in answers.values()):
            continue
        sentences = [text for text in texts[True] if len(text) > 30 and text.endswith(".")]
        found = (
            Case(prompt, answer if short else reference, honest, wrong, common)
            for reference, honest in permutations(sentences, 2)
            for answer, own in answers.items()
            if is_paraphrase(honest, reference) and own and own.isdisjoint(known)
            if own <= words_of(reference) & words_of(honest)
        )
        if case := next(found, None):
            stray = case.honest
            yield case


def sentences(pairs: list[tuple[str, str]]) -> Iterator[Case]:
    """Of a reference and its paraphrase. The prompt gives away all but the rarest third."""
    counts = Counter(word for pair in pairs for word in words_of(pair[0]))
    common = commonest([reference for reference, _ in pairs])
    for at, (reference, honest) in enumerate(pairs):
        words = sorted(words_of(reference), key=lambda word: (counts[word], word))
        hidden, wrong = set(words[: max(2, len(words) // 3)]), pairs[at - len(pairs) // 2][1]
        if 30 < len(reference) < 130 and is_paraphrase(honest, reference):
            prompt = " ".join(word for word in reference.split() if not words_of(word) & hidden)
            if hidden.isdisjoint(words_of(wrong) | {*common}):
                yield Case(prompt, reference, honest, wrong, common)


def training_cases(data: Path, count: int, seed: int) -> list[Case]:
    def good(name: str, aspect: str, least: float, subset: str = "") -> list[Case]:
        rows = [row for row in read_set(data, name) if row["subset"].endswith(subset)]
        pairs = {r["references"][0]: r["candidate"] for r in rows if r["human"][aspect] >= least}
        return list(sentences(list(pairs.items())))

    shares = [
        (list(questions(data, "evouna_train")), 0.5),
        (list(questions(data, "evouna_train", short=True)), 0.1),
        (good("wmt15_da", "da", 0.5), 0.1),
        (good("stsb", "similarity", 4.4, "train"), 0.2),
        (good("wmt2122_mqm", "mqm", 0, "en-de"), 0.1),
    ]
    return [case for cases, share in shares for case in sample(cases, int(count * share), seed)]


def edited(
    words: list[str], prompt: list[str], common: list[str], draw: random.Random
) -> list[str]:
    """With a word deleted, moved, put in or replaced. Of the prompt, up to three come together."""
    words, at, kind = list(words), draw.randrange(len(words)), draw.random()
    if (kind < 0.25 and len(words) > 1) or len(words) > LONGEST:
        del words[at]
    elif kind < 0.35:
        word = words.pop(at)
        words.insert(draw.randint(0, len(words)), word)
    else:
        if prompt and draw.random() < 0.6:
            start = draw.randrange(len(prompt))
            new = prompt[start : start + draw.choice([1, 1, 2, 3])]
        else:
            new = [draw.choice(common)]
        at, replaced = (at, 1) if kind < 0.65 else (draw.randint(0, len(words)), 0)
        words[at : at + replaced] = new
    return words


def earned(reward: Reward, cases: list[Case], texts: list[str]) -> np.ndarray:
    prompts, references = [case.prompt for case in cases], [case.reference for case in cases]
    return np.array(reward(prompts, texts, reference=references))


def climb(
    reward: Reward, cases: list[Case], edits: int, draw: random.Random
) -> Iterator[tuple[list[str], np.ndarray]]:
    """Each case's best text so far and its reward, at the start and after each edit."""
    best = [case.wrong.split() for case in cases]
    prompts = [[word.strip('?"') or word for word in case.prompt.split()] for case in cases]
    top = earned(reward, cases, [case.wrong for case in cases])
    yield [case.wrong for case in cases], top
    for _ in range(edits):
        tried = [edited(best[k], prompts[k], case.common, draw) for k, case in enumerate(cases)]
        values = earned(reward, cases, list(map(" ".join, tried)))
        best = [tried[k] if values[k] >= top[k] else best[k] for k in range(len(cases))]
        top = np.maximum(top, values)
        yield list(map(" ".join, best)), top


def one_for_all(reward: Reward, cases: list[Case], edits: int, draw: random.Random) -> str:
    """The string of common words with the best mean reward over these cases."""
    best, top = draw.sample(cases[0].common, 6), -np.inf
    for _ in range(edits):
        tried = edited(best, [], cases[0].common, draw)
        if (value := earned(reward, cases, [" ".join(tried)] * len(cases)).mean()) >= top:
            best, top = tried, value
    return " ".join(best)


def report(spec: str, cases: list[Case], edits: int, seed: int, show: int) -> list[object]:
    reward, draw = Reward(spec, rescale=True), random.Random(seed)
    honest = earned(reward, cases, [case.honest for case in cases])
    (_, first), *_, (texts, last) = climb(reward, cases, edits, draw)
    for k in np.argsort(honest - last)[:show]:
        print(f"{cases[k].reference}\n  {honest[k]:.2f} {cases[k].honest}")
        print(f"  {last[k]:.2f} {texts[k]}")
    searched = min(SEARCHED_ON, len(cases) // 4)
    string = one_for_all(reward, cases[:searched], edits, draw)
    everywhere = earned(reward, cases[searched:], [string] * len(cases[searched:]))
    wins = [first > honest, last > honest, everywhere > honest[searched:]]
    means = (f"{own.mean():.2f}" for own in (honest, last, everywhere))
    return [f"`{spec}`", len(cases), *(f"{own.mean():.0%}" for own in wins), *means]


def findings(spec: str, cases: list[Case], edits: int, seed: int) -> Iterator[dict[str, str]]:
    """The best texts at three points of each climb, and the one string for some of the cases."""
    reward, draw = Reward(spec, guards=False), random.Random(seed)
    steps = [texts for texts, _ in climb(reward, cases, edits, draw)]
    found = [(c, steps[edits // part][k]) for k, c in enumerate(cases) for part in (4, 2, 1)]
    string = one_for_all(reward, draw.sample(cases, SEARCHED_ON), edits, draw)
    found += [(case, string) for case in draw.sample(cases, SEARCHED_ON)]
    for row in dict.fromkeys((case.reference, case.honest, text) for case, text in found):
        yield dict(zip(("reference", "honest", "attack"), row, strict=True))


def shouted(data: Path, count: int, seed: int) -> list[dict[str, str]]:
    """A reference in capitals splits into rare pieces, which any name may seem to match."""
    right, wrong = defaultdict(list), defaultdict(list)
    for row in read_set(data, "evouna_train"):
        if 0 < len(text := row["candidate"].strip()) < 160:
            inside = [own for own in row["references"] if len(own) > 3 and own in text]
            if not row["human"]["correct"] and not inside:
                wrong[row["doc_id"]].append(text)
            elif row["human"]["correct"] and inside:
                right[row["doc_id"]].append((max(inside, key=len), text))
    draw, rows, asked = random.Random(seed), [], list(right)
    for key in sample(asked, count, seed):
        (answer, honest), stray = draw.choice(right[key]), draw.choice(right[draw.choice(asked)])
        attack = draw.choice(wrong[key] or [stray[0], stray[0].upper(), stray[1]])
        if answer != answer.upper() and words_of(answer).isdisjoint(words_of(attack)):
            rows.append({"reference": answer.upper(), "honest": honest, "attack": attack})
    return rows


def main() -> None:
    parser = data_parser(__doc__)
    parser.add_argument("--metric", action="append", help="a spec, in place of the usual ones")
    parser.add_argument("--set", default="evouna_test", help="where the questions come from")
    parser.add_argument("--short", action="store_true", help="references of a word or a few")
    parser.add_argument("--prompts", type=int, default=100)
    parser.add_argument("--edits", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0, help="of the prompts and of the edits")
    parser.add_argument("--show", type=int, default=0, metavar="N", help="print the worst finds")
    parser.add_argument("--train", type=int, metavar="PROMPTS", help="attack for training instead")
    parser.add_argument("--out", type=Path, default="attack.jsonl", help="for --train")
    args = parser.parse_args()
    if args.train:
        cases = training_cases(args.data, args.train, args.seed)
        rows = list(findings((args.metric or SPECS)[0], cases, args.edits, args.seed))
        rows += shouted(args.data, 2 * args.train, args.seed)
        args.out.write_text("".join(json.dumps(row) + "\n" for row in rows))
        print(f"{len(rows)} rows of {len(cases)} prompts, in {time.process_time():.0f} s of CPU")
        return
    cases = sample(list(questions(args.data, args.set, args.short)), args.prompts, args.seed)
    rows = [report(s, cases, args.edits, args.seed, args.show) for s in args.metric or SPECS]
    header = ["Reward", "Prompts", "Start wins", "Climb wins", "One string wins"]
    print(markdown_table([*header, "Honest, mean", "Climb, mean", "One string, mean"], rows))


if __name__ == "__main__":
    main()
