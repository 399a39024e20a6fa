"""``moverscore:preset=fast`` from strings to scores, against a loop over the same vectors.

All of WMT17, one thread, with a freshly loaded tokenizer for each timing.
"""

import gc
import os
import re
import string

import numpy as np
import ot
from gensim.models import KeyedVectors
from huggingface_hub import hf_hub_download
from threadpoolctl import threadpool_limits
from tokenizers import Tokenizer

import textmetrics as tm
from benchmarks.common import best_of, data_parser, hardware, markdown_table, read_set, sample
from textmetrics.core.spec import parse_spec
from textmetrics.embedders.weighting import BUILTIN_TABLES
from textmetrics.encoders import pinned
from textmetrics.encoders.loading import load_table
from textmetrics.encoders.source import open_source
from textmetrics.metrics.embedding.presets import PRESETS, USUAL_LENGTH

SPEC = "moverscore:preset=fast,threads=1"
FAST = PRESETS["fast"]
GENSIM_PAIRS = 500
PLAIN = re.compile(r"[A-Za-z ,.'\"?-]+")


def time_ours(candidates, references):
    gc.collect()  # drops the last metric, and with it the words that its tokenizer remembers
    metric = tm.load(SPEC)
    metric.score(["warm"], references=["up"])
    return best_of(lambda: metric.score(candidates, references=references), repeats=1)


def plain_loop(tokenizer, table, idf, settings, candidates, references):
    neighbors, brevity = float(settings["neighbors"]), float(settings["brevity"])
    signs = {tokenizer.token_to_id(sign) for sign in string.punctuation}

    def items(pieces):
        ids = [piece for piece in pieces if piece not in signs]
        own = table[ids]
        vectors = own.copy()
        for away in (1, 2):
            vectors[away:] += neighbors / away * own[:-away]
            vectors[:-away] += neighbors / away * own[away:]
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True), idf[ids]

    sides = (tokenizer.encode_batch(t, add_special_tokens=False) for t in (candidates, references))
    scores = []
    for left, right in zip(*sides, strict=True):
        (x, a), (y, b) = items(left.ids), items(right.ids)
        cost = ot.emd2(a / a.sum(), b / b.sum(), 1 - (x @ y.T).astype(np.float64))
        score = max(1 - cost, 0) * min(a.sum() / b.sum(), 1) ** brevity
        scores.append(score ** ((len(b) / USUAL_LENGTH) ** FAST.strictness))
    return np.array(scores)


def measure(data):
    """Rows of: what ran, pairs per second, and how many times as fast we are."""
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    rows = read_set(data, "wmt17_da")
    candidates, references = [r["candidate"] for r in rows], [r["references"][0] for r in rows]
    seconds, scores = min((time_ours(candidates, references) for _ in range(5)), key=lambda t: t[0])

    source = open_source(**pinned.MINILM)
    table = load_table(source, unit=True)
    idf = tm.Idf.load(BUILTIN_TABLES / f"{source.tokenizer.vocabulary}.safetensors").weights
    tokenizer = Tokenizer.from_file(
        hf_hub_download(source.name, "tokenizer.json", revision=source.identity)
    )
    tokenizer.no_padding()
    tokenizer.no_truncation()
    idf = idf.clip(max=FAST.heaviest)
    settings = parse_spec(scores.signature)[1]
    vectors = KeyedVectors(table.shape[1])
    vectors.add_vectors([tokenizer.id_to_token(i) for i in range(len(table))], table)
    pairs = sample(list(zip(candidates, references, strict=True)), GENSIM_PAIRS)

    def pieces(text):
        return tokenizer.encode(text, add_special_tokens=False).tokens

    with threadpool_limits(1):
        loop, expected = best_of(
            lambda: plain_loop(tokenizer, table, idf, settings, candidates, references)
        )
        gensim, _ = best_of(lambda: [vectors.wmdistance(pieces(c), pieces(r)) for c, r in pairs], 2)
    # The loop does not spell out signs and accents, so the timed scores match only without those.
    plain = [bool(PLAIN.fullmatch(c + r)) for c, r in zip(candidates, references, strict=True)]
    np.testing.assert_allclose(scores.values[plain], expected[plain], atol=1e-5)
    unspelled = tm.score(SPEC, candidates, references=references, unknown="ignore")
    np.testing.assert_allclose(unspelled.values, expected, atol=1e-5)
    rates = {
        "`moverscore:preset=fast`": len(rows) / seconds,
        "Tokenizer, NumPy and POT in a loop (without spelling)": len(rows) / loop,
        f"gensim `wmdistance` (plain WMD, {len(pairs)} pairs)": len(pairs) / gensim,
    }
    return [
        [name, f"{rate:,.0f}", f"{len(rows) / seconds / rate:.1f}×"] for name, rate in rates.items()
    ]


def table(data):
    return markdown_table(["WMT17, one thread", "Pairs/s", "Ours is"], measure(data))


if __name__ == "__main__":
    print(hardware())
    print(table(data_parser(__doc__).parse_args().data))
