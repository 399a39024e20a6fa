"""What summarisers do to sentences: shorten and join them, rightly and wrongly.

FactCC's own edits change one word of a copied sentence. Most errors of real systems instead join
parts that do not belong together, and most true claims are no whole sentence of the document.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from numpy.random import Generator

from textmetrics.perturb.frame import Perturbed, pick
from textmetrics.text.segments import WORD
from textmetrics.text.stop_words import ENGLISH

Parsed = Any  # a spaCy Doc of one sentence

_SAYING = {"say", "tell", "report", "add", "explain", "confirm"}
_NEEDED = {"former", "alleged", "possible", "potential", "last", "next", "first", "second", "same"}
_CONDITIONS = re.compile(r"(?i)\b(?:if|unless|whether|only|until)\b|\?")
_GENDERS = {"he": re.compile(r"(?i)\b(?:he|him|his)\b"), "she": re.compile(r"(?i)\b(?:she|her)\b")}
_ASIDE = re.compile(r" ?\([^()]*\)| (?:--?|[–—]) [^–—]*? (?:--?|[–—])(?= )")
_TIDY = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"[\"“”]|(?<!\w)['‘]|(?<![\ws])['’](?!\w)", ""),
        (r"\s+", " "),
        (r" ?(?:, ?)+(?!\d)", ", "),
        (r"^[\s,;:.–—-]+|[\s,;:.!–—-]+$", ""),
    )
]
_JOINTS = re.compile(
    r"(?i)(?<= )(?:the|a|an|of|in|on|at|to|for|by|with|from|as|after|that|who|his|her|their"
    r"|is|was|are|were|has|had|have|been|be|will)(?= \w)"
)


class Clause(NamedTuple):
    """``head`` is the subject's main token. ``speaker`` is who says the clause, if anyone."""

    subject: str
    predicate: str
    head: Any
    speaker: str

    def __str__(self) -> str:
        return f"{self.subject} {self.predicate}"


def _tidy(text: str) -> str:
    for pattern, replacement in _TIDY:
        text = pattern.sub(replacement, text)
    return text


def _spell(tokens: Sequence[Any]) -> str:
    kept = {token.i for token in tokens}
    return _tidy("".join(t.text + (t.whitespace_ if t.i + 1 in kept else " ") for t in tokens))


def without_asides(sentence: str) -> str:
    return _ASIDE.sub("", sentence).strip()


def _child(token: Any, *roles: str) -> Any | None:
    return next((child for child in token.children if child.dep_ in roles), None)


def _chance_to_drop(token: Any) -> float:
    """How often the phrase under ``token`` is left out; the rest stays true without it."""
    after_comma = token.left_edge.i and token.doc[token.left_edge.i - 1].text == ","
    if token.dep_ in ("appos", "relcl", "acl", "advcl", "parataxis") and after_comma:
        return 0.7
    if token.dep_ == "advcl" and _child(token, "mark"):
        return 0.5
    if token.dep_ in ("prep", "npadvmod") and token.head.pos_ == "VERB":
        return 0.35 * (token.left_edge.i > token.head.i + 1)
    return 0.25 * (token.dep_ == "amod" and token.tag_ == "JJ" and token.is_lower and _free(token))


def _free(adjective: Any) -> bool:
    joined = not adjective.whitespace_ or any(adjective.children)
    return adjective.text not in _NEEDED and not joined


def _pruned(top: Any, random: Generator) -> list[Any]:
    dropped: set[int] = set()
    for token in top.subtree:
        if token.i != top.i and random.random() < _chance_to_drop(token):
            dropped.update(range(token.left_edge.i, token.right_edge.i + 1))
            edges = (token.left_edge.i - 1, token.right_edge.i + 1)
            dropped.update(i for i in edges if 0 <= i < len(top.doc) and top.doc[i].text == ",")
    return [token for token in top.subtree if token.i not in dropped]


def main_clause(sentence: Parsed, random: Generator) -> Clause | None:
    """A sentence's subject and what is said of it, with some details left out."""
    verb = max((part.root for part in sentence.sents), key=lambda root: len(list(root.subtree)))
    speaker = ""
    if (
        verb.lemma_ in _SAYING
        and (said := _child(verb, "ccomp"))
        and (who := _child(verb, "nsubj"))
    ):
        verb, speaker = said, _spell(_pruned(who, random))
    head = _child(verb, "nsubj", "nsubjpass")
    if not head or head.i > verb.i or verb.pos_ not in ("VERB", "AUX"):
        return None
    if _CONDITIONS.search(sentence.text) or head.lower_ in ("i", "we", "you", "that", "this"):
        return None
    kept = _pruned(verb, random)
    predicate = [token for token in kept if token.i > head.right_edge.i]
    second, joint = _child(verb, "conj"), _child(verb, "cc")
    if second and joint and joint.i > verb.i:
        shares_subject = not _child(second, "nsubj", "nsubjpass") and not _child(verb, "neg")
        if shares_subject and second.tag_ in ("VBD", "VBZ") and random.random() < 0.4:
            predicate = [token for token in predicate if token.i > joint.i]
        elif random.random() < 0.6:
            predicate = [token for token in predicate if token.i < joint.i]
    subject = [token for token in kept if head.left_edge.i <= token.i <= head.right_edge.i]
    role = _child(head, "appos") if head.pos_ == "PROPN" else None
    if role and random.random() < 0.4 and role.pos_ == "NOUN":
        subject = _pruned(role, random)
    clause = Clause(_spell(subject), _spell(predicate), head, speaker)
    return clause if clause.subject and len(clause.predicate.split()) > 2 else None


def _is_person(head: Any) -> bool:
    return head.ent_type_ == "PERSON" and not _child(head, "conj")


def shortened(clause: Clause, around: str, random: Generator) -> str:
    """A person may become "he" or "she", if the text ``around`` uses only one of them."""
    used = [pronoun for pronoun, forms in _GENDERS.items() if forms.search(around)]
    if len(used) == 1 and _is_person(clause.head) and random.random() < 0.5:
        clause = clause._replace(subject=used[0])
    if not clause.speaker or random.random() < 0.4:
        return f"{clause}."
    return pick(random, [f"{clause.speaker} says {clause}.", f"{clause}, {clause.speaker} says."])


def fused(first: Clause, second: Clause, random: Generator) -> tuple[str, bool] | None:
    """A true claim from the clauses of two sentences in a row; and whether the first leads it."""
    person = _is_person(first.head)
    referred_to = person and second.head.lower_ in ("he", "she") and not second.speaker
    if referred_to or (person and first.head.text == second.head.text):
        return pick(
            random,
            [
                (f"{first.subject} {second.predicate}.", False),
                (f"{first.subject}, who {first.predicate}, {second.predicate}.", False),
                (f"{first} and {second.predicate}.", True),
                (f"{second.subject} {first.predicate}.", True),
            ],
        )
    if second.head.pos_ == "PRON" or len(f"{first} {second}".split()) > 32:
        return None
    return pick(random, [(f"{first}, and {second}.", True), (f"{second}, and {first}.", False)])


def _content(text: str) -> set[str]:
    return set(WORD.findall(text.lower())) - ENGLISH


def swap_phrase(claim: Parsed, nearby: Sequence[Parsed], random: Generator) -> Perturbed | None:
    """Put another noun phrase in place of one. ``nearby[0]`` is the claim's own sentence."""
    own = [chunk for chunk in claim.noun_chunks if chunk.root.pos_ != "PRON"]
    subjects = [chunk for chunk in own if chunk.root.dep_.startswith("nsubj")]
    if not own:
        return None
    old = pick(random, subjects if subjects and random.random() < 0.55 else own)
    roles = ("appos", "conj", "attr")
    # A phrase beside or equated with the old one may well name the same thing.
    akin = {
        (b if a.text == old.root.text else a).text
        for sentence in nearby
        for a, b in ((token, token.head) for token in sentence if token.dep_ in roles)
        if old.root.text in (a.text, b.text)
    }
    donors = [
        chunk.text
        for index, sentence in enumerate(nearby)
        for chunk in sentence.noun_chunks
        if chunk.root.pos_ != "PRON" and chunk.root.text not in akin
        # Across sentences, "the striker" is often the man just named.
        if not index or chunk.root.pos_ == old.root.pos_
        if not _content(chunk.text) & _content(old.text)
        if chunk.text.lower() not in claim.text.lower() or random.random() < 0.3
        for _ in range(1 if index else 3)
    ]
    if not donors or not (new := _tidy(pick(random, donors))):
        return None
    text = claim.text[: old.start_char] + new + claim.text[old.end_char :]
    return Perturbed(text, ("phrase_swap",), ((old.start_char, old.start_char + len(new)),))


def splice(claim: str, nearby: Sequence[str], random: Generator) -> Perturbed | None:
    """Leave the claim at a small word, and go on from where that word stands somewhere else."""
    joints = []
    for cut in _JOINTS.finditer(claim):
        for sentence in nearby:
            for other in _JOINTS.finditer(sentence):
                tail = _tidy(re.split(r"[,;:] | (?:--?|[–—]) ", sentence[other.end() :])[0])
                is_new = not _content(tail) <= _content(claim[cut.end() :])
                if other[0].lower() == cut[0].lower() and is_new and len(tail.split()) < 16:
                    # Where what leads up to the word is the same too, the join is likely true.
                    lead = _content(" ".join(sentence[: other.start()].split()[-2:]))
                    if _content(claim[: cut.start()]) and not lead & _content(claim[: cut.start()]):
                        joints.append((cut.end(), tail))
    if not joints:
        return None
    at, tail = pick(random, joints)
    return Perturbed(f"{claim[:at]} {tail}.", ("splice",), ((at + 1, at + 1 + len(tail)),))
