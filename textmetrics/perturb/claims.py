"""FactCC's edits to a claim (Kryściński et al., 2020). Each makes one edit and gives its span."""

from __future__ import annotations

import functools
import re
from typing import Any

from numpy.random import Generator

from textmetrics.perturb.claim_entities import mentions
from textmetrics.perturb.claim_translation import back_translation
from textmetrics.perturb.frame import Kind, Materials, Perturbed, Row, pick
from textmetrics.text.segments import has_words
from textmetrics.text.tagger import load_tagger

NOISE_RATE, DELETED_SHARE = 0.05, 0.8

_PRONOUNS = (
    ("you", "he", "she", "we", "they"),
    ("me", "you", "him", "her", "us", "them"),
    ("my", "your", "his", "her", "its", "our", "their"),
    ("myself", "yourself", "himself", "herself", "itself", "ourselves", "yourselves", "themselves"),
)
# As in the released code, the later class wins: "you" is an object and "her" a possessive.
_CLASS_OF = {pronoun: members for members in _PRONOUNS for pronoun in members}
# "US" is a country, and "they're" has no "he're".
_PRONOUN = re.compile(rf"\b(?!US\b)(?ai:{'|'.join(_CLASS_OF)})\b(?!-| ?['’](?:s|re|ve)\b)")

_NEVER_CONTRACTED = ("may", "might", "must", "shall", "will")
_AUXILIARIES = "are|is|was|were|have|has|had|do|does|did|can|could|should|would"
_NT = " ?n['’]t"
_AUXILIARY = re.compile(
    rf"(?<![\w-])(?P<verb>{_AUXILIARIES}|{'|'.join(_NEVER_CONTRACTED)}|(?:ca|wo|sha)(?={_NT}))"
    rf"(?P<negation>{_NT}|\s+not|(?<=can)not)?(?![\w'’-])"
)
_WHOLE_VERB = {"ca": "can", "wo": "will", "sha": "shall"}
_NO = re.compile(r"\s+no\b")
_NEGATION = re.compile(r"(?i)\b(?:no|not|never|cannot|none|nor|neither|nobody|nothing)\b|n['’]t\b")
_TOKEN = re.compile(r"\S+")


def _edited(text: str, start: int, stop: int, new: str, kind: str) -> Perturbed:
    return Perturbed(text[:start] + new + text[stop:], (kind,), ((start, start + len(new)),))


def swap_mention(
    group: str, text: str, source: str, random: Generator, tagger: Any | None
) -> Perturbed | None:
    """Replace a name, number or date by a mention of the same ``group`` in the source."""
    offered = [source[a:b] for a, b, kind in mentions(source, tagger, text) if kind == group]
    own = [(a, b) for a, b, kind in mentions(text, tagger, source) if kind == group]
    if not own:
        return None
    start, stop = pick(random, own)
    old = text[start:stop].casefold()
    others = [new for new in offered if old not in new.casefold() and new.casefold() not in old]
    if not others:
        return None
    new = " ".join(pick(random, others).split())
    if not has_words(text[:start]) and text[start].isupper():
        new = new[0].upper() + new[1:]
    return _edited(text, start, stop, new, f"{group}_swap")


def swap_pronoun(text: str, random: Generator) -> Perturbed | None:
    if not (found := list(_PRONOUN.finditer(text))):
        return None
    old = pick(random, found)
    new = pick(random, [p for p in _CLASS_OF[old[0].casefold()] if p != old[0].casefold()])
    return _edited(text, *old.span(), new.title() if old[0][0].isupper() else new, "pronoun_swap")


def negate(text: str, random: Generator) -> Perturbed | None:
    """Add a negation after an auxiliary, or remove the one that is there."""
    if not (found := list(_AUXILIARY.finditer(text))):
        return None
    at = int(random.integers(len(found)))
    while at and text[found[at - 1].end() : found[at].start()].isspace():
        at -= 1
    verb = found[at]["verb"]
    if found[at]["negation"]:
        new = _WHOLE_VERB.get(verb, verb)
    elif _NO.match(text, found[at].end()):
        return None
    elif verb in _NEVER_CONTRACTED or random.random() < 0.5:
        new = f"{verb} not"
    else:
        new = "can't" if verb == "can" else f"{verb}n't"
    return _edited(text, *found[at].span(), new, "claim_negation")


def add_noise(claim: Perturbed, random: Generator) -> Perturbed | None:
    """Delete or double some words, but no negation and none in ``claim.spans``, which follow."""
    text, spans = claim.text, claim.spans
    for token in reversed(list(_TOKEN.finditer(claim.text))):
        start, stop = token.span()
        kept = _NEGATION.search(token[0]) or any(a < stop and start < b for a, b in claim.spans)
        if random.random() >= NOISE_RATE or kept or not has_words(token[0]):
            continue
        before, after = text[:start], text[stop:]
        if random.random() >= DELETED_SHARE:
            changed = f"{before}{token[0]} {text[start:]}"
        else:
            changed = before + after.lstrip() if after.strip() else before.rstrip() + after
        if has_words(changed):
            shift = len(changed) - len(text)
            spans = tuple((a + shift, b + shift) if a >= stop else (a, b) for a, b in spans)
            text = changed
    return None if text == claim.text else Perturbed(text, (*claim.applied, "noise"), spans)


def _swap(group: str, row: Row, materials: Materials) -> Perturbed | None:
    return swap_mention(group, row.text, row.source, row.random, load_tagger(materials.tagger))


CLAIM_KINDS = {
    **{
        f"{group}_swap": Kind(functools.partial(_swap, group), ("sources", "tagger"))
        for group in ("entity", "number", "date")
    },
    "pronoun_swap": Kind(lambda row, _: swap_pronoun(row.text, row.random)),
    "claim_negation": Kind(lambda row, _: negate(row.text, row.random)),
    "noise": Kind(lambda row, _: add_noise(Perturbed(row.text), row.random)),
    "back_translation": Kind(back_translation, ("translator", "languages")),
}
