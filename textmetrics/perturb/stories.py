"""UNION's negative stories (Guan and Huang, 2020). The first sentence is never changed."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from textmetrics.perturb.frame import Kind, Materials, Perturbed, Row, in_drawn_order, pick
from textmetrics.perturb.story import WORD, Story, cased_like
from textmetrics.perturb.story_negation import negate
from textmetrics.perturb.story_pool import Donors, Keywords, Lexicon, tags_of
from textmetrics.perturb.word_tags import tag_words

HOW_MANY = {1: 0.5, 2: 0.2, 3: 0.2, 4: 0.1}
MIXTURE = {"repetition": 0.1, "substitution": 0.3, "reordering": 0.4, "negation": 0.2}
KEYWORD_SHARE = 0.15
LONGEST_NGRAM = 4
_TRIES = 40


class _Draws(NamedTuple):
    original: Story
    random: np.random.Generator
    materials: Materials

    def number(self, least: int, most: int) -> int:
        return int(self.random.integers(least, most + 1))

    def positions(self, count: int) -> list[int]:
        return (1 + self.random.choice(len(self.original) - 1, count, replace=False)).tolist()


_Edit = Callable[[Story, _Draws], Story | None]


def _repeat_sentences(story: Story, draws: _Draws) -> Story | None:
    if len(story) < 3:
        return None
    first, *others = sorted(draws.positions(1 + len(story) // 2))
    return story.edited(dict.fromkeys(others, story.sentences[first]))


def _with_repeat(sentence: str, story: Story, draws: _Draws) -> str:
    words = list(WORD.finditer(sentence))
    length = draws.number(1, LONGEST_NGRAM)
    copies = []
    for at in range(len(words) - length + 1):
        run = [word[0] for word in words[at : at + length]]
        start, stop = words[at].start(), words[at + length - 1].end()
        opens = not at or sentence[words[at - 1].end() : start].strip() not in ("", ",")
        first = story.inside(run[0]) if opens else run[0]
        if first and sentence[start:stop] == " ".join(run):
            copies.append((stop, " ".join([first, *run[1:]])))
    if not copies:
        return sentence
    stop, copy = pick(draws.random, copies)
    return f"{sentence[:stop]} {copy}{sentence[stop:]}"


def _repeat_ngrams(story: Story, draws: _Draws) -> Story | None:
    changes: dict[int, str] = {}
    for _ in range(len(story) // 2):
        at = draws.number(1, len(story) - 1)
        changes[at] = _with_repeat(changes.get(at, story.sentences[at]), story, draws)
    return story.edited(changes)


def _substitute_sentences(story: Story, draws: _Draws) -> Story | None:
    donor = draws.materials.once(Donors).draw(draws.original, draws.random)
    if donor is None:
        return None
    changes = {}
    for at in draws.positions(draws.number(1, len(story) - 1)):
        sentence = donor.closed(pick(draws.random, donor.sentences))
        changes[at] = story.style.adopt(sentence, donor.style)
    return story.edited(changes)


def _with_substitute(sentence: str, draws: _Draws) -> str:
    lexicon = draws.materials.once(Lexicon)
    keywords = lexicon.keywords(sentence, draws.materials)
    if not keywords:
        return sentence
    word, (tag, lemma) = pick(draws.random, keywords)
    if antonyms := lexicon.antonyms.get(lemma) or lexicon.antonyms.get(word[0].lower()):
        new: str | None = pick(draws.random, antonyms)
    else:
        new = draws.materials.once(Keywords).draw(tag, word[0].lower(), draws.random)
    if new is None:
        return sentence
    return sentence[: word.start()] + cased_like(new, word[0]) + sentence[word.end() :]


def _substitute_words(story: Story, draws: _Draws) -> Story | None:
    lexicon = draws.materials.once(Lexicon)
    words = list(WORD.finditer(" ".join(story.sentences[1:])))
    # Lemmas by rule are good enough for a count, and spare tagging every sentence.
    tagged = zip(words, tag_words(words, None), strict=True)
    keywords = sum(lexicon.is_keyword(word[0], lemma) for word, (_, lemma) in tagged)
    most = max(1, int(KEYWORD_SHARE * keywords))
    changes: dict[int, str] = {}
    for _ in range(draws.number(1, most)):
        at = draws.number(1, len(story) - 1)
        changes[at] = _with_substitute(changes.get(at, story.sentences[at]), draws)
    return story.edited(changes)


def _reorder(story: Story, draws: _Draws) -> Story | None:
    if len(story) < 3:
        return None
    positions = draws.positions(draws.number(2, len(story) - 1))
    for _ in range(_TRIES):
        moves = zip(positions, draws.random.permutation(positions).tolist(), strict=True)
        old = story.sentences
        changes = {to: story.closed(old[at]) for to, at in moves if old[to] != old[at]}
        if changes:
            return story.edited(changes)
    return None


def _negate(story: Story, draws: _Draws) -> Story | None:
    tag = functools.partial(tags_of, materials=draws.materials)
    return story.edited(
        {
            at: negate(story.sentences[at], story, draws.random.random() < 0.5, tag)
            for at in draws.positions(draws.number(1, len(story) - 1))
        }
    )


# Each technique's forms, with their odds.
_FORMS: dict[str, dict[_Edit, float]] = {
    "repetition": {_repeat_sentences: 0.7, _repeat_ngrams: 0.3},
    "substitution": {_substitute_sentences: 0.5, _substitute_words: 0.5},
    "reordering": {_reorder: 1},
    "negation": {_negate: 1},
    "sentence_repetition": {_repeat_sentences: 1},
    "ngram_repetition": {_repeat_ngrams: 1},
    "sentence_substitution": {_substitute_sentences: 1},
    "word_substitution": {_substitute_words: 1},
}


def _edited(technique: str, story: Story, draws: _Draws) -> Story | None:
    for edit in in_drawn_order(_FORMS[technique], draws.random):
        for _ in range(_TRIES):
            if changed := edit(story, draws):
                return changed
    return None


def _mix(odds: Mapping[str, float], row: Row, materials: Materials) -> Perturbed | None:
    """A technique that cannot change the story gives its turn to the next one drawn."""
    draws = _Draws(Story.of(row.text, row.ends), row.random, materials)
    for _ in range(_TRIES if len(draws.original) > 1 else 0):
        story, applied = draws.original, list[str]()
        count = in_drawn_order(HOW_MANY, row.random)[0]
        for technique in in_drawn_order(odds, row.random):
            if len(applied) < count and (changed := _edited(technique, story, draws)):
                story, applied = changed, [*applied, technique]
        if story.text != row.text:
            return Perturbed(story.text, tuple(applied))
        if not applied:
            break
    return None


def _alone(technique: str, *uses: str) -> Kind:
    return Kind(functools.partial(_mix, {technique: 1}), ("contexts", *uses))


_ALL = ("pool", "graph", "tagger")
STORY_KINDS = {
    "union": Kind(functools.partial(_mix, MIXTURE), ("contexts", *_ALL)),
    "repetition": _alone("repetition"),
    "substitution": _alone("substitution", *_ALL),
    "reordering": _alone("reordering"),
    "negation": _alone("negation", "tagger"),
    "sentence_repetition": _alone("sentence_repetition"),
    "ngram_repetition": _alone("ngram_repetition"),
    "sentence_substitution": _alone("sentence_substitution", "pool"),
    "word_substitution": _alone("word_substitution", *_ALL),
}
