"""Texts with a few words changed or moved, for a teacher to judge."""

import re
from collections import Counter, defaultdict

import numpy as np

from benchmarks.metrics.trained import UNSEEN_EDITS
from textmetrics.encoders import pinned
from textmetrics.encoders.source import open_source
from textmetrics.text.language import language_of
from textmetrics.text.segments import UNSPACED

NEAREST, VOCABULARY = 12, 12_000
# The benchmark's swaps stay unseen.
HELD = {frozenset(swap.split("/")) for own in UNSEEN_EDITS.values() for swap in own.split()}


def _highest(values, count):
    places = np.argpartition(-values, count)[:count]
    return places[np.argsort(-values[places])]


class NearWords:
    """Each word's neighbours in its language, by the encoder's table: synonyms, but also its
    opposites and others of its kind."""

    def __init__(self, texts):
        model = open_source(*pinned.MULTILINGUAL_MINILM.values())
        self._tokenizer = model.with_light_tokenizer().tokenizer
        table, counts = model.tensors()["embeddings.word_embeddings.weight"](), defaultdict(Counter)
        for text in texts:
            counts[language_of(text)].update(text[a:b] for a, b in self._places(text))
        self._near = defaultdict(dict)
        for language, own in counts.items():
            if len(own) < 1000:
                continue
            words = [word for word, _ in own.most_common(VOCABULARY)]
            pieces = (np.frombuffer(ids, np.int32) for ids in self._tokenizer.split(words))
            vectors = np.array([table[ids].sum(axis=0) for ids in pieces])
            vectors -= vectors.mean(axis=0)
            vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
            often = 0.03 * np.log([own[word] for word in words], dtype=np.float32)
            for word, likeness in zip(words, vectors @ vectors.T + often, strict=True):
                found = (words[at] for at in _highest(likeness, 3 * NEAREST))
                self._near[language][word] = [
                    other
                    for other in found
                    if other.lower() != word.lower()
                    and other.istitle() == word.istitle()
                    and {word, other} not in HELD
                ][:NEAREST]

    def _places(self, text):
        if UNSPACED.search(text):
            return [(a, b) for a, b in self._tokenizer.all_spans(text) if text[a:b].isalpha()]
        return [word.span() for word in re.finditer(r"[^\W\d]{2,}", text)]

    def swapped(self, text, count, draw):
        near = self._near[language_of(text)]
        places = [(a, b) for a, b in self._places(text) if near.get(text[a:b])]
        for a, b in sorted(draw.sample(places, min(count, len(places))), reverse=True):
            text = text[:a] + draw.choice(near[text[a:b]]) + text[b:]
        return text


def garbled(text, others, draw):
    """With words lost, moved, replaced and added, as by a poor translator."""
    words = text.split()
    for _ in range(draw.randint(1, 1 + len(words) // 6)):
        kind, at = draw.random(), draw.randrange(len(words))
        if kind < 0.3 and len(words) > 4:
            del words[at]
        elif kind < 0.6:
            words.insert(max(at + draw.randint(-4, 4), 0), words.pop(at))
        else:
            words[at : at + (kind < 0.8)] = [draw.choice(draw.choice(others).split())]
    return " ".join(words)
