"""End-to-end speed behind a transformer, against peers with the same model and threads.

Models are loaded before the clock starts, and our cache of vectors is off. The contenders take turns,
so that a slow spell of the machine falls on all of them, and each keeps its best round.
"""

from functools import partial

import numpy as np
import torch

import textmetrics as tm
from benchmarks.common import best_of, data_parser, hardware, markdown_table, read_set, sample
from benchmarks.encoders import peers
from textmetrics.encoders import pinned
from textmetrics.encoders.source import open_source
from textmetrics.metrics.bertscore_tables import tuned_layer

PAIRS = 256
TOLERANCES = {"float32": 1e-4, "int8": 1e-2}
DISTILBERT = pinned.DISTILBERT["encoder"]


def columns(rows):
    return [row["candidate"] for row in rows], [row["references"] for row in rows]


def ours(spec, candidates, references, **options):
    metric = tm.load(spec, cache_bytes=0, **options)
    metric.score(["warm"], references=["up"])
    return partial(metric.score, candidates, references=references)


def race(runs, rounds=3):
    """Each run's fewest seconds, and its result."""
    timings = [{name: best_of(run, 1) for name, run in runs.items()} for _ in range(rounds)]
    return {name: min((t[name] for t in timings), key=lambda found: found[0]) for name in runs}


def layer_flops(encoder, texts):
    source = open_source(encoder)
    lengths = source.tokenizer.tokenize(list(set(texts)), source.max_tokens)[0].lengths
    width = source.config.get("hidden_size") or source.config["dim"]
    return float((24 * width**2 * lengths + 4 * width * lengths**2).sum())


def bertscore(data, encoder=DISTILBERT, pairs=PAIRS):
    candidates, references = columns(sample(read_set(data, "wmt17_da"), pairs))
    singles, layer = [texts[0] for texts in references], tuned_layer(encoder)
    a = np.random.default_rng(0).standard_normal((3072, 3072), np.float32)
    found = race(
        {
            "numpy": partial(np.matmul, a, a),
            "torch": partial(torch.mm, torch.from_numpy(a), torch.from_numpy(a)),
            "peer": partial(peers.bert_scorer(encoder, layer), candidates, singles),
            **{
                d: ours("bertscore", candidates, singles, encoder=encoder, dtype=d)
                for d in TOLERANCES
            },
        }
    )
    # The peak is the better BLAS on large square matrices.
    peak = 2 * len(a) ** 3 / min(found["numpy"][0], found["torch"][0])
    flops, (slow, expected) = layer * layer_flops(encoder, candidates + singles), found["peer"]
    rows = [["bert-score", f"{pairs / slow:.1f}", "", f"{flops / slow / peak:.0%}", ""]]
    for dtype, tolerance in TOLERANCES.items():
        seconds, scores = found[dtype]
        gap = abs(scores.values - expected).max()
        assert gap < tolerance, gap
        rows.append(
            [
                f"ours, {dtype}",
                f"{pairs / seconds:.1f}",
                f"{slow / seconds:.2f}×",
                f"{flops / seconds / peak:.0%}",
                f"{gap:.0e}",
            ]
        )
    return [
        f"BERTScore, {encoder}, {pairs} pairs",
        "Pairs/s",
        "Ratio",
        f"Of the GEMM peak ({peak / 1e9:.0f} GFLOP/s)",
        "Largest gap",
    ], rows


def bert(data):
    return bertscore(data, pinned.BERT["encoder"], PAIRS // 2)


def roberta(data):
    return bertscore(data, "FacebookAI/roberta-base", PAIRS // 2)


def ctranslate2(data):
    """CTranslate2 only encodes, at its two best batch sizes; ours also scores."""
    candidates, references = columns(sample(read_set(data, "wmt17_da"), PAIRS))
    texts = list(dict.fromkeys(candidates + [texts[0] for texts in references]))
    rows, options = [], {"encoder": DISTILBERT, "layers": 6}
    exact = ours("bertscore", candidates, references, **options)().values
    runs = {size: partial(peers.ctranslate2_int8(DISTILBERT, size), texts) for size in (16, 32)}
    found = race(
        runs | {"ours": ours("bertscore", candidates, references, dtype="int8", **options)}
    )
    for batch_size in runs:
        seconds, vectors = found[batch_size]
        unit = {
            t: v / np.linalg.norm(v, axis=1, keepdims=True)
            for t, v in zip(texts, vectors, strict=True)
        }
        cosines = [unit[c] @ unit[r[0]].T for c, r in zip(candidates, references, strict=True)]
        p, r = np.transpose([(s.max(1)[1:-1].mean(), s.max(0)[1:-1].mean()) for s in cosines])
        rows.append([f"CTranslate2 int8, batches of {batch_size}", seconds, 2 * p * r / (p + r)])
    seconds, scores = found["ours"]
    rows.append(["ours, int8", seconds, scores.values])
    header = ["DistilBERT, six layers", "Pairs/s", "Largest gap to float32"]
    return header, [[n, f"{PAIRS / s:.1f}", f"{abs(v - exact).max():.0e}"] for n, s, v in rows]


def against_plain_v2(title, rows):
    """The slow peer runs once; ours is the mean of a run before it and one after."""
    candidates, references = columns(rows)
    runs = {d: ours("moverscore:preset=v2", candidates, references, dtype=d) for d in TOLERANCES}
    before = race(runs, 1)
    slow, expected = best_of(partial(peers.plain_v2(DISTILBERT), candidates, references), 1)
    after = race(runs, 1)
    table = [["plain version", f"{len(rows) / slow:.2f}", ""]]
    for dtype, tolerance in TOLERANCES.items():
        seconds, scores = (before[dtype][0] + after[dtype][0]) / 2, after[dtype][1]
        np.testing.assert_allclose(scores.values, expected, atol=tolerance)
        table.append([f"ours, {dtype}", f"{len(rows) / seconds:.1f}", f"{slow / seconds:.1f}×"])
    return [f"MoverScore v2, {title}", "Rows/s", "Ratio"], table


def v2(data):
    return against_plain_v2(f"{PAIRS} pairs of WMT17", sample(read_set(data, "wmt17_da"), PAIRS))


def summeval(data):
    rows = read_set(data, "summeval")
    (article,) = sample(sorted({row["doc_id"] for row in rows}), 1)
    rows = [row for row in rows if row["doc_id"] == article]
    return against_plain_v2("one SummEval article: 16 systems, 11 references", rows)


def together(data):
    rows, specs = (
        columns(sample(read_set(data, "wmt17_da"), PAIRS)),
        ["moverscore:preset=v2", "bertscore"],
    )
    names = [*specs, "both"]
    found = race(
        {n: ours(s, *rows, encoder=DISTILBERT) for n, s in zip(names, [*specs, specs], strict=True)}
    )
    seconds = [found[name][0] for name in names]
    table = [
        [n, f"{s:.2f}", f"{s / max(seconds[:2]):.2f}×"] for n, s in zip(names, seconds, strict=True)
    ]
    return ["DistilBERT", "Seconds", "Of the dearer one"], table


def default(data):
    rows = columns(sample(read_set(data, "wmt17_da"), PAIRS // 2))
    specs = ("moverscore:preset=v1", "moverscore", "moverscore:dtype=int8")
    found = race({spec: ours(spec, *rows) for spec in specs}, 2)
    return ["Spec", "Pairs/s"], [[f"`{s}`", f"{PAIRS // 2 / found[s][0]:.1f}"] for s in specs]


def main():
    tables = {
        f.__name__: f
        for f in (bertscore, bert, roberta, ctranslate2, v2, summeval, together, default)
    }
    parser = data_parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=tables, default=list(tables))
    args = parser.parse_args()
    torch.set_num_threads(peers.THREADS)
    print(hardware())
    for name in args.only:
        print(markdown_table(*tables[name](args.data)), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
