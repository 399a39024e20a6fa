"""Time the counting metrics and their peers on one thread, from strings to scores."""

import os
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial

os.environ["RAYON_NUM_THREADS"] = "1"

import bleuscore
import fastchrf
import numpy as np
import rouge_score_rs
from rouge_score.rouge_scorer import RougeScorer
from sacrebleu.metrics import BLEU, CHRF
from sacrebleu.tokenizers.tokenizer_13a import Tokenizer13a
from sacrebleu.tokenizers.tokenizer_re import TokenizerRegexp

import textmetrics as tm
from benchmarks.common import data_parser, hardware, markdown_table, read_set, sample
from benchmarks.metrics.counting_parity import ROUGES, as_lines

PAIRS = 1000


def distinct_pairs(records: list[dict]) -> tuple[list[str], list[str]]:
    """A seeded sample in which no text occurs twice, so that nothing can be shared."""
    seen, pairs = set(), []
    for record in records:
        reference = next((text for text in record["references"] if text not in seen), None)
        if reference and record["candidate"] not in {reference} | seen:
            pairs.append((record["candidate"], reference))
            seen.update(pairs[-1])
    return tuple(map(list, zip(*sample(pairs, PAIRS), strict=True)))


def fresh(texts: list[str]) -> list[str]:
    """New objects, without the hash and the UTF-8 form that Python keeps with a string."""
    return [text.encode().decode() for text in texts]


def sacre(metric: type, left: list[str], right: list[str], **options: object) -> float:
    Tokenizer13a.__call__.cache_clear()
    TokenizerRegexp.__call__.cache_clear()
    return metric(**options).corpus_score(left, [right]).score


def cases() -> Iterator[tuple[str, Callable, Callable | None, Callable | None]]:
    """A label and three functions of the texts: ours, the Python peer's and the Rust peer's."""

    def ours(spec: str | list[str], figure: Callable, **options: object) -> Callable:
        metric = tm.load(spec, threads=1, **options)
        return lambda left, right: figure(metric.score(left, references=right))

    def rust_bleu(left, right):
        return 100 * bleuscore.compute([[t] for t in right], left, 4, False, "closest")["bleu"]

    def rust_chrf(left, right):
        return fastchrf.pairwise_chrf([[t] for t in left], [[t] for t in right])

    def corpus(scores):
        return scores.corpus

    def python_chrf(left, right):
        return [CHRF().sentence_score(c, [r]).score for c, r in zip(left, right, strict=True)]

    yield "BLEU", ours("bleu", corpus), partial(sacre, BLEU, force=True), rust_bleu
    yield "chrF", ours("chrf", lambda scores: scores.values), python_chrf, rust_chrf
    yield "chrF++", ours("chrf", corpus, word_order=2), partial(sacre, CHRF, word_order=2), None

    chrf = tm.load("chrf", threads=1)
    yield (
        "chrF, 100 × 100 matrix",
        lambda left, right: chrf.pairwise(left[:100], right[:100]),
        None,
        lambda left, right: fastchrf.pairwise_chrf([left[:100]], [right[:100]]),
    )

    for kinds, stem in [*(([kind], False) for kind in ROUGES), (ROUGES, True)]:
        python, rust = RougeScorer(kinds, stem), rouge_score_rs.RougeScorer(kinds, stem)
        yield (
            "All four ROUGEs, stemmed" if stem else kinds[0],
            ours(kinds, lambda results: results, use_stemmer=stem),
            lambda left, right, peer=python: list(map(peer.score, right, left)),
            lambda left, right, peer=rust: peer.score_batch(right, left),
        )


def figures(result: object) -> np.ndarray:
    """Any contender's result as plain numbers, made outside the timed call."""
    if isinstance(result, dict):
        return np.transpose([scores.values for scores in result.values()]).ravel()
    if isinstance(result, list) and isinstance(result[0], dict):
        return np.ravel([[row[k].fmeasure for k in ROUGES if k in row] for row in result])
    return np.ravel(result)


def race(runs: list[Callable | None], left: list[str], right: list[str]) -> list[float | None]:
    """The least CPU time of each contender. They take turns, and their results must be equal."""
    seconds, spent = [[] for _ in runs], [0.0] * len(runs)
    for _ in range(9):
        for index, run in enumerate(runs):
            if run is None or spent[index] > 0.5:
                continue
            texts = fresh(left), fresh(right)
            start = time.process_time()
            result = run(*texts)
            seconds[index].append(time.process_time() - start)
            spent[index] += seconds[index][-1]
            if index == 0:
                expected = figures(result)
            np.testing.assert_allclose(figures(result), expected, rtol=0, atol=1e-9)
    return [min(each, default=None) for each in seconds]


def main() -> None:
    parser = data_parser(__doc__)
    parser.add_argument("--rust-only", action="store_true", help="leave out the slow peers")
    args = parser.parse_args()
    warnings.simplefilter("ignore", tm.TextmetricsWarning)
    print(hardware())
    for name in ("wmt17_da", "summeval"):
        left, right = (list(map(as_lines, t)) for t in distinct_pairs(read_set(args.data, name)))
        rows = []
        for label, ours, python, rust in cases():
            own, *peers = race([ours, None if args.rust_only else python, rust], left, right)
            cells = (f"{1e3 * peer:,.1f} ({peer / own:.1f}×)" if peer else "" for peer in peers)
            rows.append([label, f"{1e3 * own:.1f}", *cells])
        print(f"\n{name}, {len(left):,} pairs, in ms\n")
        print(markdown_table(["", "textmetrics", "Python peer", "Rust peer"], rows), flush=True)


if __name__ == "__main__":
    main()
