"""End-to-end speed behind a transformer, against peers with the same model and threads.

Models are loaded before the clock starts, and our cache of vectors is off. Where time allows, the
contenders take turns, so that a slow spell falls on all of them, and each keeps its best round.
"""

from functools import partial

import numpy as np
import torch

import textmetrics as tm
from benchmarks.common import (
    best_of,
    data_parser,
    hardware,
    markdown_table,
    read_set,
    sample,
    take_turns,
)
from benchmarks.encoders import peers
from textmetrics.encoders import pinned
from textmetrics.encoders.source import open_source
from textmetrics.metrics.embedding.bertscore_tables import tuned_layer

PAIRS = 256
TOLERANCES = {"float32": 1e-4, "int8": 1e-2}
DISTILBERT = pinned.DISTILBERT["encoder"]


def columns(rows):
    return [row["candidate"] for row in rows], [row["references"] for row in rows]


def ours(spec, candidates, references, **options):
    metric = tm.load(spec, cache_bytes=0, **options)
    metric.score(["warm"], references=["up"])
    return partial(metric.score, candidates, references=references)


def layer_flops(encoder, texts):
    source = open_source(encoder)
    lengths = source.tokenizer.tokenize(list(set(texts)), source.max_tokens)[0].lengths
    width = source.config.get("hidden_size") or source.config["dim"]
    return float((24 * width**2 * lengths + 4 * width * lengths**2).sum())


def bertscore(data, encoder=DISTILBERT, pairs=PAIRS):
    candidates, references = columns(sample(read_set(data, "wmt17_da"), pairs))
    singles, layer = [texts[0] for texts in references], tuned_layer(encoder)
    a = np.random.default_rng(0).standard_normal((3072, 3072), np.float32)
    found = take_turns(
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
    found = take_turns(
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


def against_plain_v2(title, rows, part):
    """Ours scores all the rows, and the slow peer ``part`` of them."""
    candidates, references = columns(rows)
    peer = partial(peers.plain_v2(DISTILBERT), candidates[part], references[part])
    slow, expected = best_of(peer, 1)
    base = len(expected) / slow
    table = [[f"plain version, {len(expected)} rows", f"{base:.2f}", ""]]
    for dtype, tolerance in TOLERANCES.items():
        seconds, scores = best_of(
            ours("moverscore:preset=v2", candidates, references, dtype=dtype), 1
        )
        np.testing.assert_allclose(scores.values[part], expected, atol=tolerance)
        table.append(
            [f"ours, {dtype}", f"{len(rows) / seconds:.1f}", f"{len(rows) / seconds / base:.1f}×"]
        )
    return [f"MoverScore v2, {title}", "Rows/s", "Ratio"], table


def v2(data):
    """The peer gets two of the batches that it would meet in the file, chosen by seed."""
    rows = read_set(data, "wmt17_da")
    (start,) = sample(range(0, len(rows) - 2 * PAIRS, PAIRS), 1)
    return against_plain_v2("all of WMT17", rows, slice(start, start + 2 * PAIRS))


def summeval(data):
    rows = read_set(data, "summeval")
    (article,) = sample(sorted({row["doc_id"] for row in rows}), 1)
    rows = [row for row in rows if row["doc_id"] == article]
    return against_plain_v2("one SummEval article: 16 systems, 11 references", rows, slice(None))


def together(data):
    rows, specs = (
        columns(sample(read_set(data, "wmt17_da"), PAIRS)),
        ["moverscore:preset=v2", "bertscore"],
    )
    names = [*specs, "both"]
    found = take_turns(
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
    found = take_turns({spec: ours(spec, *rows) for spec in specs}, 2)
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
