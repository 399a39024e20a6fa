"""MPNet and ModernBERT on the packed kernels: their speed, and their gap to transformers.

Figures are CPU time on one thread, in turns, with our cache of vectors off and all layers run.
"""

import time
from functools import partial

import numpy as np
import torch
from bert_score import BERTScorer
from transformers import AutoModel

from benchmarks.common import best_of, data_parser, hardware, markdown_table, read_set, sample
from benchmarks.encoders.speed import columns, ours
from textmetrics.encoders import pinned
from textmetrics.encoders.loading import load_encoder
from textmetrics.encoders.source import open_source
from textmetrics.encoders.states import layer_states

MPNET, MODERNBERT = "sentence-transformers/all-mpnet-base-v2", "answerdotai/ModernBERT-base"
PAIRS = 96


def race(runs):
    """The fewest seconds of each in two rounds, and its result."""
    rounds = [[best_of(run, 1, time.process_time) for run in runs] for _ in range(2)]
    return [min(own, key=lambda found: found[0]) for own in zip(*rounds, strict=True)]


def speeds(data):
    candidates, references = columns(sample(read_set(data, "wmt17_da"), PAIRS))
    singles = [texts[0] for texts in references]

    def int8(encoder, layer):
        options = {"encoder": encoder, "layers": layer, "dtype": "int8", "threads": 1}
        return ours("bertscore", candidates, singles, **options)

    peer = BERTScorer(MPNET, num_layers=12, use_fast_tokenizer=True, device="cpu")
    runs = partial(peer.score, candidates, singles), int8(MPNET, 12)
    (slow, expected), (quick, found) = race(runs)
    gaps = abs(found.values - expected[2].numpy())
    assert np.corrcoef(found.values, expected[2])[0, 1] > 0.99, gaps.max()
    yield "MPNet: bert-score", f"{PAIRS / slow:.1f}", ""
    yield (
        "MPNet: ours, int8",
        f"{PAIRS / quick:.1f}",
        f"{slow / quick:.2f}× as fast; largest gap {gaps.max():.3f}, mean {gaps.mean():.3f}",
    )
    (base, _), (modern, _) = race([int8(pinned.BERT["encoder"], 12), int8(MODERNBERT, 22)])
    yield "BERT-base: ours, int8", f"{PAIRS / base:.1f}", ""
    yield "ModernBERT: ours, int8", f"{PAIRS / modern:.1f}", f"{modern / base:.2f}× the cost"


@torch.inference_mode()
def gaps(data):
    text = " ".join(sorted({row["source"] for row in read_set(data, "realsumm")})[:12])
    for name, lengths in ((MPNET, (30, 380)), (MODERNBERT, (30, 4000))):
        source, peer = open_source(name), AutoModel.from_pretrained(name).eval()
        encoder = load_encoder(source, "float32", "cpu")
        for length in lengths:
            ids = source.tokenizer.tokenize([text], length)[0]
            expected = peer(torch.tensor(ids.values)[None].long()).last_hidden_state[0].numpy()
            gap = abs(layer_states(encoder, ids, encoder.depth, 1) - expected)
            relative = np.linalg.norm(gap, axis=1) / np.linalg.norm(expected, axis=1)
            yield name, f"{len(ids.values):,}", f"{gap.max():.0e}", f"{relative.max():.0e}"


def main():
    data = data_parser(__doc__).parse_args().data
    torch.set_num_threads(1)
    print(hardware(), markdown_table(["BERTScore", "Pairs/s", ""], speeds(data)), sep="\n\n")
    header = ["Last layer, float32", "Tokens", "Largest gap", "Of a vector's length"]
    print("", markdown_table(header, gaps(data)), sep="\n")


if __name__ == "__main__":
    main()
