"""Labelled claims from unlabelled documents, as FactCC makes them."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from numpy.random import Generator

from textmetrics.core.arrays import Span
from textmetrics.core.caching import cached_property
from textmetrics.perturb import claims as edits
from textmetrics.perturb.claim_translation import Translator
from textmetrics.perturb.frame import Perturbed, in_drawn_order, pick
from textmetrics.text.evidence import document_sentences
from textmetrics.text.segments import WORD_OR_SIGN
from textmetrics.training.examples import claim_rewrites as rewrites

FEWEST_TOKENS = 8
# A longer one is a list or a table, and would not fit beside its evidence.
_MOST_TOKENS = 60
# How often each error is drawn, when classes are balanced.
_SHARES = {"entity": 3, "number": 3, "date": 2, "pronoun": 2, "negation": 1.5}
_REWRITE_SHARES = {"phrase_swap": 9, "splice": 9, "unsupported": 0.8}
_FACT = re.compile(r"\d+|(?<=\w )[A-Z]\w+")


class Claim(NamedTuple):
    """A claim, with what was done to make it.

    ``support`` has the sentences that it came from, the main one first; ``error`` is the edit.
    """

    text: str
    consistent: bool
    applied: tuple[str, ...]
    support: tuple[Span, ...]
    error: Span | None = None


class Origin:
    """One sentence of a document, and the claims that can be made of it."""

    def __init__(self, text: str, sentences: list[Span], at: int, tagger: Any | None) -> None:
        self._text, self._sentences, self._at, self._tagger = text, sentences, at, tagger
        self._parses = tagger is not None and tagger.has_pipe("parser")
        self.span, self.sentence = sentences[at], self._sentence(at)
        near = (at, at - 1, at + 1, at - 2, at + 2)
        self._near = [index for index in near if 0 <= index < len(sentences)]

    def _sentence(self, index: int) -> str:
        start, stop = self._sentences[index]
        return " ".join(self._text[start : min(stop, start + 2000)].split())

    @cached_property
    def _parsed(self) -> dict[int, rewrites.Parsed]:
        assert self._tagger is not None
        plain = (rewrites.without_asides(self._sentence(index)) or "." for index in self._near[:3])
        return dict(zip(self._near, self._tagger.pipe(plain), strict=False))

    def rewritten(self, random: Generator) -> list[Claim]:
        """True claims: the sentence, mostly shortened, and perhaps joined to the one before."""
        copied = Claim(self.sentence, True, (), (self.span,))
        clause = rewrites.main_clause(self._parsed[self._at], random) if self._parses else None
        if clause is None:
            # Copies are easy, so where others can be had, few steps are spent on them.
            if self._parses and random.random() < 0.55:
                return []
            return [copied._replace(text=rewrites.without_asides(self.sentence) or self.sentence)]
        around = " ".join(map(self._sentence, self._near))
        short = Claim(
            rewrites.shortened(clause, around, random), True, ("shortened",), (self.span,)
        )
        found = [copied if random.random() < 0.1 else short]
        before = rewrites.main_clause(self._parsed[self._at - 1], random) if self._at else None
        if before and (joined := rewrites.fused(before, clause, random)):
            pair = (self._sentences[self._at - 1], self.span)
            found.append(Claim(joined[0], True, ("fused",), pair if joined[1] else pair[::-1]))
        return found

    def _damaged(self, kind: str, text: str, random: Generator) -> Perturbed | None:
        match kind:
            case "pronoun":
                return edits.swap_pronoun(text, random)
            case "negation":
                return edits.negate(text, random)
            case "splice":
                return rewrites.splice(text, [*map(self._sentence, self._near)], random)
            case "phrase_swap":
                if not self._parses or self._tagger is None:
                    return None
                return rewrites.swap_phrase(self._tagger(text), [*self._parsed.values()], random)
            case "unsupported":
                return Perturbed(text, (kind,)) if len(self._sentences) > 3 else None
        return edits.swap_mention(kind, text, self._text, random, self._tagger)

    def falsified(self, claim: Claim, kinds: Sequence[str], random: Generator) -> Iterator[Claim]:
        """A false claim for each kind that applies. An unsupported one is true, but is to be
        shown without its own sentences."""
        for kind in kinds:
            if edit := self._damaged(kind, claim.text, random):
                error = edit.spans[0] if edit.spans else None
                yield Claim(edit.text, False, claim.applied + edit.applied, claim.support, error)


def draw_origin(text: str, random: Generator, tagger: Any | None) -> Origin | None:
    """A sentence of at least eight tokens, if the document has one."""
    sentences = document_sentences(text)
    sizes = (len(WORD_OR_SIGN.findall(text, *span)) for span in sentences)
    usable = [at for at, size in enumerate(sizes) if FEWEST_TOKENS <= size <= _MOST_TOKENS]
    return Origin(text, sentences, pick(random, usable), tagger) if usable else None


def paraphrases(
    sentences: Sequence[str],
    translator: Translator,
    random: Generator,
    follows: Callable[[list[str], list[str]], Sequence[bool]],
) -> list[str]:
    """Each sentence translated and back; empty where that changed nothing, or changed the facts."""
    found = [""] * len(sentences)
    drawn = [pick(random, translator.languages) for _ in sentences]
    for language in translator.languages:
        some = [at for at, each in enumerate(drawn) if each == language]
        returned = translator.round_trip([sentences[at] for at in some], language) if some else []
        for at, new in zip(some, returned, strict=True):
            old = sentences[at]
            if new != old and all(fact in old for fact in _FACT.findall(new)):
                found[at] = new
    kept = [at for at, new in enumerate(found) if new]
    verdicts = follows([sentences[at] for at in kept], [found[at] for at in kept]) if kept else []
    for at, is_true in zip(kept, verdicts, strict=True):
        found[at] *= bool(is_true)
    return found


def _noisy(claim: Claim, random: Generator) -> Claim | None:
    spans = (claim.error,) if claim.error else ()
    if not (noisy := edits.add_noise(Perturbed(claim.text, claim.applied, spans), random)):
        return None
    error = noisy.spans[0] if spans else None
    return claim._replace(text=noisy.text, applied=noisy.applied, error=error)


def claims_of(
    origin: Origin,
    paraphrase: str,
    random: Generator,
    *,
    rewrite: bool,
    balance: bool,
    noise: float,
) -> list[Claim]:
    """True claims, a false one per kind of error for each, and noisy copies of a share ``noise``.

    With ``balance`` each true claim gets one false one, and is left out if there is none.
    """
    copied = Claim(origin.sentence, True, (), (origin.span,))
    true = origin.rewritten(random) if rewrite else [copied]
    if paraphrase:
        true.append(copied._replace(text=paraphrase, applied=("back_translation",)))
    shares = _SHARES | _REWRITE_SHARES if rewrite else _SHARES
    found = []
    for claim in true:
        if not balance:
            found += [claim, *origin.falsified(claim, list(shares), random)]
            continue
        kinds = in_drawn_order(shares, random)
        if false := next(origin.falsified(claim, kinds, random), None):
            found += [claim, false]
    copies = (_noisy(claim, random) for claim in found if random.random() < noise)
    return found + [claim for claim in copies if claim]
