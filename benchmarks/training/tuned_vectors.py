"""Teach the tuned MoverScore's encoder the default preset's token vectors, before any rating.

    python -m benchmarks.training.tuned_vectors DATA_FOLDER OUT_FOLDER

A token's vector says far more than a pair's score does. The default reads only English, so other
languages get mDeBERTa's vectors, mapped onto the default's by least squares on English text.
The result is OUT_FOLDER/start.safetensors. A stopped run goes on.
"""

import dataclasses
import logging
import random
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

import textmetrics as tm
from benchmarks.common import data_parser
from benchmarks.training.near_words import garbled
from benchmarks.training.tuned_data import Sets
from textmetrics.core.ragged import Ragged, offsets_of
from textmetrics.embedders.checkpoint import Checkpoint, pack_weights
from textmetrics.embedders.reader import read_together
from textmetrics.encoders import pinned
from textmetrics.nn.plan_head import DIRECTIONS, PlanHead
from textmetrics.text.language import language_of
from textmetrics.training.job import Job
from textmetrics.training.recipes.moverscore import RECIPES
from textmetrics.training.trainers.plan_model import surprisals

HELD, SAMPLE = 256, 1000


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
    some = default(english[: 2 * SAMPLE])
    axes = torch.linalg.svd(some - some.mean(0), full_matrices=False)[2][:DIRECTIONS]
    own = axes, -axes @ some.mean(0)
    mapped = least_squares(multilingual(english[: 2 * SAMPLE]), functional.linear(some, *own))
    parts = [
        functional.linear(read(texts[at : at + 500]), *affine).half()
        for read, affine, texts in ((default, own, english), (multilingual, mapped, others))
        for at in range(0, len(texts), 500)
    ]
    return torch.cat(parts).numpy()


def learn(job, settings, backbone, tokenizer, texts, vectors):
    framed = tokenizer.tokenize(texts, 512)[0]
    ids = framed.select(~tokenizer.is_frame(framed))
    wanted = Ragged(vectors, offsets_of(ids.lengths))

    def both(items):
        part = framed.take(items)
        states = backbone(part, np.flatnonzero(~tokenizer.is_frame(part)))
        return states, torch.tensor(wanted.take(items).values).float()

    def loss(items):
        states, aims = both(items)
        return 1 - functional.cosine_similarity(out(states), aims).mean()

    out = torch.nn.Linear(backbone.width, DIRECTIONS)
    with torch.no_grad():
        states, aims = both(np.arange(SAMPLE))
        # Long vectors, so that a step of the optimiser turns them only a little.
        out.weight[:], out.bias[:] = least_squares(states, 20 * aims)
    held = np.arange(HELD)
    job.fit(out, backbone, len(texts) - HELD, lambda at, _: loss(at + HELD), lambda: loss(held))

    head = PlanHead(backbone.width, surprisals(tokenizer, texts, ids), settings.wording)
    with torch.no_grad():
        head.start_from(both(np.arange(SAMPLE))[0])
        head.project.weight[:DIRECTIONS] = out.weight * head.features.deviation
        head.project.bias[:DIRECTIONS] = out(head.features.mean)
    return pack_weights("head", head.state_dict()) | pack_weights("encoder", backbone.changes())


def main():
    parser = data_parser(__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--epochs", type=float, default=3)
    args = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("textmetrics").setLevel(logging.INFO)
    args.out.mkdir(parents=True, exist_ok=True)
    schedule = {"batch": 16, "rate": 1.5e-3, "encoder_rate": 1.5e-3, "warmup": 0.01, "patience": 6}
    settings = dataclasses.replace(RECIPES["small"], epochs=args.epochs, **schedule)
    job = Job(settings, None, None, args.out / "vectors-", "cpu", torch.get_num_threads())
    backbone = job.backbone(settings)
    tokenizer, sets = backbone.model.with_light_tokenizer().tokenizer, Sets(args.data)
    english, others = english_texts(sets, random.Random(0)), other_texts(sets)
    if not (path := args.out / "vectors.npy").exists():
        np.save(path, targets(english, others, tokenizer))
    arrays = learn(job, settings, backbone, tokenizer, english + others, np.load(path))
    Checkpoint(job.header | {"metric": "moverscore"}, arrays).save(args.out / "start.safetensors")


if __name__ == "__main__":
    main()
