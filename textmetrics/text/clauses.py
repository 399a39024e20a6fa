"""English clauses, by rule."""

import re
from collections.abc import Iterator
from itertools import pairwise

from textmetrics.text.segments import has_words, split_sentences

_LEAST_WORDS = 4
_ALWAYS = "but|because|although|though|whereas|while|unless"
_OPENERS = f"{_ALWAYS}|after|before|when|since|if|as|once|until"
_AFTER_COMMA = f"{_OPENERS}|and|or|so|yet|which|who|whose|where"
_EDGE = re.compile(
    rf"(?:[;:] |—| (?:--?|–) |, (?=(?:{_AFTER_COMMA}) )| (?=(?:{_ALWAYS}) ))", re.IGNORECASE
)
# "Although it rained, we left": the main clause starts at the first comma.
_FRONTED = re.compile(rf"(?:{_OPENERS}) [^,]*, ", re.IGNORECASE)


def _words(text: str) -> int:
    return sum(map(has_words, text.split()))


def split_clauses(text: str) -> Iterator[str]:
    """Each sentence cut at its conjunctions and marks, wherever both sides keep four words."""
    for sentence in filter(has_words, split_sentences(text)):
        sentence = " ".join(sentence.split())
        edges = {edge.end() for edge in _EDGE.finditer(sentence)}
        if fronted := _FRONTED.match(sentence):
            edges.add(fronted.end())
        cuts = [0, *sorted(edges), len(sentence)]
        counts = [_words(sentence[a:b]) for a, b in pairwise(cuts)]
        start, held, left = 0, 0, sum(counts)
        for stop, count in zip(cuts[1:], counts, strict=True):
            held, left = held + count, left - count
            if min(held, left) >= _LEAST_WORDS:
                yield sentence[start:stop].strip()
                start, held = stop, 0
        yield sentence[start:]
