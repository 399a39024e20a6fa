"""What substitution draws on: other stories, their keywords, and antonyms."""

from __future__ import annotations

import hashlib
import os
import re
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Sequence
from itertools import islice

import numpy as np

from textmetrics.core.errors import InputError, warn
from textmetrics.perturb.frame import Materials, pick
from textmetrics.perturb.story import WORD, Story, Style, joined
from textmetrics.perturb.story_negation import NEGATIONS
from textmetrics.perturb.word_tags import Tagged, tag_words
from textmetrics.text.stop_words import ENGLISH
from textmetrics.text.tagger import load_tagger

OPPOSITES = ("Antonym", "NotDesires", "NotCapableOf", "NotHasProperty")
# Enough for the common keywords, and tagged in seconds.
COUNTED_SENTENCES = 4000
_TRIES = 20


def tags_of(words: Sequence[re.Match[str]], materials: Materials) -> list[Tagged]:
    return tag_words(words, load_tagger(materials.tagger))


class Donors:
    """The pool's distinct stories, in an order of their own, so that the given one has no say."""

    def __init__(self, materials: Materials) -> None:
        rows = {joined([row] if isinstance(row, str) else row) for row in materials.pool}
        order = sorted(rows, key=lambda row: hashlib.sha256(ascii(row).encode()).digest())
        self.stories = [Story.of(*row) for row in order if WORD.search(row[0])]
        self._by_style: dict[Style, list[Story]] = defaultdict(list)
        for story in self.stories:
            self._by_style[story.style].append(story)

    def draw(self, original: Story, random: np.random.Generator) -> Story | None:
        """Another story: if there is one, in the same style, since case cannot be restored."""
        for stories in (self._by_style.get(original.style), self.stories):
            for _ in range(_TRIES if stories else 0):
                if (story := pick(random, stories or ())).text != original.text:
                    return story
        return None


def _read_graph(graph: object) -> tuple[Container[str], Iterable[Sequence[object]]]:
    from textmetrics.graph.conceptnet.concepts import ConceptGraph
    from textmetrics.io.edges import read_edges

    if isinstance(graph, str | os.PathLike):
        if not os.path.isdir(graph):
            terms, edges = set[str](), []
            for edge in read_edges(graph, "en"):
                terms.update(map(str.lower, edge[1:3]))
                if edge[0] in OPPOSITES:
                    edges.append(edge)
            return terms, edges
        graph = ConceptGraph.open(graph)
    if not isinstance(graph, ConceptGraph):
        raise InputError(
            f"graph is a {type(graph).__name__}; give a ConceptGraph, its folder or an edge list"
        )
    return graph, graph.edges(OPPOSITES)


class Lexicon:
    """Which words are keywords, and their antonyms. Without a graph, any word may be a keyword."""

    def __init__(self, materials: Materials) -> None:
        self._terms: Container[str] | None = None
        self.antonyms: dict[str, list[str]] = {}
        if materials.graph is None:
            return
        self._terms, edges = _read_graph(materials.graph)
        pairs = set()
        for relation, *ends in edges:
            head, tail = (str(term).lower().replace("_", " ") for term in ends[:2])
            pairs |= {(head, tail), (tail, head)} if relation == "Antonym" else {(head, tail)}
        for head, tail in sorted(pairs):
            if head != tail:
                self.antonyms.setdefault(head, []).append(tail)
        if not self.antonyms:
            warn(f"the graph gives no antonyms: it has no edge of {', '.join(OPPOSITES)}")

    def is_keyword(self, word: str, lemma: str) -> bool:
        word = word.lower()
        if word in NEGATIONS:
            return True
        known = self._terms is None or word in self._terms or lemma in self._terms
        return known and word.isalpha() and word not in ENGLISH

    def keywords(self, sentence: str, materials: Materials) -> list[tuple[re.Match[str], Tagged]]:
        """Names, like placeholders, are left out."""
        words = list(WORD.finditer(sentence))
        return [
            (word, tagged)
            for word, tagged in zip(words, tags_of(words, materials), strict=True)
            if self.is_keyword(word[0], tagged.lemma) and not tagged.tag.startswith("NNP")
        ]


class Keywords:
    """How often each keyword has each tag, in the first sentences of the pool."""

    def __init__(self, materials: Materials) -> None:
        lexicon = materials.once(Lexicon)
        counts: dict[str, Counter[str]] = defaultdict(Counter)
        sentences = (s for story in materials.once(Donors).stories for s in story.sentences)
        for sentence in islice(sentences, COUNTED_SENTENCES):
            for word, tagged in lexicon.keywords(sentence, materials):
                counts[tagged.tag][word[0].lower()] += 1
        self._tables = {
            tag: (np.array(list(found), object), np.array(list(found.values()), float))
            for tag, found in counts.items()
        }

    def draw(self, tag: str, other_than: str, random: np.random.Generator) -> str | None:
        if tag not in self._tables:
            return None
        words, counts = self._tables[tag]
        counts = counts * (words != other_than)
        return random.choice(words, p=counts / counts.sum()) if counts.any() else None
