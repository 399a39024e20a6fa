"""Write the token vectors that the tuned MoverScore's senses learn: those of the default preset.

    python -m benchmarks.training.tuned_vectors DATA_FOLDER OUT_FOLDER

A token's vector says far more than a pair's score does. The default reads only English, so other
languages get mDeBERTa's vectors, mapped onto the default's by least squares on English text.
"""

import json
import random
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

import textmetrics as tm
from benchmarks.common import data_parser
from benchmarks.training.near_words import garbled
from benchmarks.training.tuned_data import Sets
from textmetrics.core.ragged import Ragged
from textmetrics.embedders.reader import read_together
from textmetrics.encoders import pinned
from textmetrics.encoders.source import open_source
from textmetrics.nn.plan_head import DIRECTIONS
from textmetrics.text.language import language_of

SAMPLE = 2000


def english_texts(sets, draw):
    texts = {text for row in sets.direct + draw.sample(sets.similar, 1500) for text in row[:2]}
    for _, reference, penalties in sets.mqm:
        if language_of(reference) == "en" and len(reference) < 300 and draw.random() < 0.6:
            texts |= {reference, draw.choice(sorted(penalties))}
    news = draw.sample(sets.sentences, 46_000)
    texts = sorted(texts) + [garbled(t, news, draw) if draw.random() < 0.2 else t for t in news]
    return draw.sample(texts, len(texts))


def other_texts(sets):
    texts = set(sets.sources)
    for source, reference, penalties in sets.mqm:
        texts |= {source, reference, *sorted(penalties)[:2]}
    return sorted(text for text in texts if len(text.encode()) < 300 and language_of(text) != "en")


def teacher(tokenizer, **options):
    """A function of texts: each of our tokens gets the mean of the vectors that it overlaps."""
    reader = tm.load("moverscore", dtype="int8", cache_bytes=0, **options).reader

    def vectors(texts):
        (read,) = read_together([reader], [texts], [range(len(texts))], len(texts), 1)
        for text, rows in zip(texts, Ragged(read.rows, read.ids.offsets), strict=True):
            theirs, ours = reader.tokenizer.spans(text, len(rows) - 2), tokenizer.all_spans(text)
            shared = np.minimum(ours[:, 1:], theirs[:, 1]) - np.maximum(ours[:, :1], theirs[:, 0])
            yield shared.clip(0).astype(np.float32) @ read.vectors[rows[1:-1]]

    return lambda texts: functional.normalize(torch.tensor(np.concatenate(list(vectors(texts)))))


def least_squares(x, y):
    """The weight and the bias that take ``x`` nearest to ``y``."""
    centred = (x - x.mean(0)).double()
    squares = centred.T @ centred
    squares += 1e-3 * squares.diagonal().mean() * torch.eye(len(squares))
    weight = torch.linalg.solve(squares, centred.T @ y.double()).T.float()
    return weight, y.mean(0) - weight @ x.mean(0)


def targets(english, others, tokenizer):
    """[tokens, DIRECTIONS], on the main axes of the default's vectors."""
    default = teacher(tokenizer)
    multilingual = teacher(tokenizer, **pinned.MDEBERTA, idf="uniform")
    some = default(english[:SAMPLE])
    axes = torch.linalg.svd(some - some.mean(0), full_matrices=False)[2][:DIRECTIONS]
    own = axes, -axes @ some.mean(0)
    mapped = least_squares(multilingual(english[:SAMPLE]), functional.linear(some, *own))
    parts = [
        functional.linear(read(texts[at : at + 500]), *affine).half()
        for read, affine, texts in ((default, own, english), (multilingual, mapped, others))
        for at in range(0, len(texts), 500)
    ]
    return torch.cat(parts).numpy()


def main():
    parser = data_parser(__doc__)
    parser.add_argument("out", type=Path)
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    model, sets = open_source(*pinned.MULTILINGUAL_MINILM.values()), Sets(args.data)
    english, others = english_texts(sets, random.Random(0)), other_texts(sets)
    vectors = targets(english, others, model.with_light_tokenizer().tokenizer)
    np.save(args.out / "vectors.npy", vectors)
    (args.out / "texts.json").write_text(json.dumps(english + others), "utf-8")


if __name__ == "__main__":
    main()
