"""The embedding metrics written plainly, one text at a time, with transformers, NumPy and POT."""

import functools
import math
import string
from collections import Counter, defaultdict

import numpy as np
import ot
import torch
from transformers import AutoModel, AutoTokenizer

from tests.support.samples import MINILM


@functools.cache
def model():
    return AutoTokenizer.from_pretrained(MINILM), AutoModel.from_pretrained(MINILM).eval()


@functools.cache
@torch.no_grad()
def encode(text):
    """Pieces, ids, and vectors as [layer, token, width]."""
    tokenizer, network = model()
    ids = tokenizer(text)["input_ids"]
    layers = network(torch.tensor([ids]), output_hidden_states=True).hidden_states
    return tokenizer.convert_ids_to_tokens(ids), ids, torch.cat(layers).double().numpy()


def unit(x, guard=0):
    return x / (np.linalg.norm(x, axis=-1, keepdims=True) + guard)


def idf(texts):
    if texts is None:
        return defaultdict(lambda: 1.0)
    counts = Counter(piece for text in texts for piece in set(encode(text)[1]))
    weights = {piece: math.log((len(texts) + 1) / (n + 1)) for piece, n in counts.items()}
    return defaultdict(lambda: math.log(len(texts) + 1), weights)


def mover(left, right, metric="euclidean"):
    (x, a), (y, b) = left, right
    return ot.emd2(a / a.sum(), b / b.sum(), ot.dist(x, y, metric))


def filtered(text, table, stop_words, subwords):
    pieces, ids, layers = encode(text)
    keep = [
        p not in set(string.punctuation) and p not in stop_words and (subwords or "##" not in p)
        for p in pieces
    ]
    return layers[:, keep], np.array([table[i] for i in ids])[keep]


def v1(candidate, reference, tables, n=1, stop_words=(), subwords=False):
    def grams(text, table):
        layers, w = filtered(text, table, stop_words, subwords)
        z = unit(layers[-5:])
        tokens = np.hstack([z.min(0), z.mean(0), z.max(0)])
        spans = [slice(i, i + n) for i in range(max(1, len(w) - n + 1))]
        vectors = np.array([w[s] @ tokens[s] / (w[s].sum() + 1e-5) for s in spans])
        return unit(vectors, 1e-6), np.array([w[s].sum() for s in spans])

    return 1 - mover(grams(candidate, tables[0]), grams(reference, tables[1]), "sqeuclidean")


def v2(candidate, reference, tables, stop_words=()):
    sides = [
        filtered(t, w, stop_words, False)
        for t, w in zip((candidate, reference), tables, strict=True)
    ]
    return 1 / (1 + mover(*[(unit(layers[-1]), w) for layers, w in sides]))


def paper(candidate, reference, table, n):
    def grams(text):
        _, ids, layers = encode(text)
        z, w = layers[1:, 1:-1], np.array([table[i] for i in ids[1:-1]])
        tokens = np.hstack([z.mean(0), z.max(0), z.min(0)])
        spans = [slice(i, i + n) for i in range(max(1, len(w) - n + 1))]
        return np.array([w[s] @ tokens[s] for s in spans]), np.array([w[s].sum() for s in spans])

    return mover(grams(candidate), grams(reference))
