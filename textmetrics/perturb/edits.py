"""One fault in a sentence of any language, such as a translation may have."""

from __future__ import annotations

import functools
import re
import unicodedata
from collections.abc import Callable, Sequence

from textmetrics.perturb.edit_pool import Word, WordPool, WordPools
from textmetrics.perturb.edit_rules import RULES
from textmetrics.perturb.frame import Kind, Materials, Perturbed, Row, pick
from textmetrics.text.language import language_of
from textmetrics.text.segments import UNSPACED

Change = tuple[int, int, str]  # the characters [start, stop), and what takes their place
Edit = Callable[[Row, WordPool], Sequence[Change]]


def _cased_as(old: str, new: str) -> str:
    return new[:1].upper() + new[1:] if old[:1].isupper() else new


def _replaced(word: Word, new: str) -> list[Change]:
    return [(word.start, word.stop, _cased_as(word.text, new))]


def _space(word: Word) -> str:
    return "" if UNSPACED.match(word.text) else " "


def _content(row: Row, vocabulary: WordPool) -> list[Word]:
    return [word for word in vocabulary.words(row.text) if vocabulary.has_content(word)]


def _run(row: Row, words: Sequence[Word], longest: int) -> Sequence[Word]:
    count = 1 + int(row.random.integers(min(longest, len(words))))
    first = int(row.random.integers(len(words) - count + 1))
    return words[first : first + count]


def _within_groups(row: Row, groups: Sequence[Sequence[str]]) -> list[Change]:
    """Put another word of its group in the place of one."""
    words = sorted({word for group in groups for word in group}, key=lambda w: (-len(w), w))
    edge = "" if UNSPACED.match(words[0]) else r"\b"
    # "US" is not "us", and "he's" has no "we's".
    found = re.finditer(rf"{edge}(?![A-Z]{{2}})(?i:{'|'.join(words)}){edge}(?!['’-])", row.text)
    if not (places := [match for match in found if match[0].lower() in words]):
        return []
    old = pick(row.random, places)
    group = pick(row.random, [group for group in groups if old[0].lower() in group])
    new = pick(row.random, [word for word in group if word != old[0].lower()])
    return [(*old.span(), _cased_as(old[0], new))]


def _negation(row: Row, _: WordPool) -> list[Change]:
    rules = RULES.get(language_of(row.text))
    for patterns in rules.negations if rules else ():
        found = [(m, new) for old, new in patterns for m in re.finditer(old, row.text, re.I)]
        if found:
            match, new = pick(row.random, found)
            return [(*match.span(), _cased_as(match[0], match.expand(new)))]
    return []


def _number(row: Row, _: WordPool) -> list[Change]:
    if not (found := list(re.finditer(r"\d+", row.text))):
        rules = RULES.get(language_of(row.text))
        return _within_groups(row, [rules.numbers]) if rules else []
    old = pick(row.random, found)
    digits = [unicodedata.decimal(sign) for sign in old[0]]
    zero = ord(old[0][0]) - digits[0]
    if row.random.random() < 0.15:
        digits.append(int(row.random.integers(10)))
    else:
        at = int(row.random.integers(len(digits)))
        digits[at] = pick(row.random, [n for n in range(at == 0, 10) if n != digits[at]])
    return [(*old.span(), "".join(chr(zero + digit) for digit in digits))]


def _stand_in(names: bool, row: Row, vocabulary: WordPool) -> list[Change]:
    if not (words := [word for word in _content(row, vocabulary) if word.is_name == names]):
        return []
    word = pick(row.random, words)
    others = vocabulary.stand_ins(word)
    return _replaced(word, pick(row.random, others)) if others else []


def _role(row: Row, vocabulary: WordPool) -> list[Change]:
    """Two names or two words that follow the same word change places, or a pronoun is wrong."""
    words = _content(row, vocabulary)[:100]
    swaps = [
        (a, b)
        for at, a in enumerate(words)
        for b in words[at + 1 :]
        if a.text.lower() != b.text.lower()
        and a.is_name == b.is_name
        and (a.is_name or a.before == b.before != "")
        # The items of a list may change places freely.
        and len(vocabulary.words(row.text[a.stop : b.start])) > 1 + (a.before == b.before)
    ]
    rules = RULES.get(language_of(row.text))
    pronoun = _within_groups(row, rules.pronouns) if rules else []
    if not swaps or (pronoun and row.random.random() < 0.6):
        return pronoun
    a, b = pick(row.random, swaps)
    return _replaced(a, b.text) + _replaced(b, a.text)


def _opposite(row: Row, _: WordPool) -> list[Change]:
    rules = RULES.get(language_of(row.text))
    return _within_groups(row, rules.opposites) if rules else []


def _omission(row: Row, vocabulary: WordPool) -> list[Change]:
    words, content, draw = (
        vocabulary.words(row.text),
        _content(row, vocabulary),
        row.random.random(),
    )
    if len(content) < 2:
        return []
    if draw < 0.15:
        return [(pick(row.random, content[1:]).start, len(row.text), "")]
    run = [pick(row.random, content)] if draw < 0.75 else _run(row, words, len(words) // 2)
    stop = run[-1].stop
    if row.text[stop : stop + 1] == " ":
        return [(run[0].start, stop + 1, "")] if set(run) & set(content) else []
    return [(len(row.text[: run[0].start].rstrip()), stop, "")] if set(run) & set(content) else []


def _addition(row: Row, vocabulary: WordPool) -> list[Change]:
    others = [text for text in vocabulary.texts[:5000] if text != row.text]
    if not others or not (content := _content(row, vocabulary)):
        return []
    word, other, draw = pick(row.random, content), pick(row.random, others), row.random.random()
    if draw < 0.15:
        return [(len(row.text), len(row.text), _space(word) + other)]
    if draw < 0.7 and (fitting := vocabulary.stand_ins(word)):
        new = pick(row.random, fitting)
    elif lent := vocabulary.words(other):
        run = _run(row, lent, 5)
        new = other[run[0].start : run[-1].stop] if any(map(vocabulary.has_content, run)) else ""
    else:
        new = ""
    return [(word.start, word.start, new + _space(word))] if new else []


def _untranslated(row: Row, vocabulary: WordPool) -> list[Change]:
    """Words of the source take the place of about as many."""
    own = {word.text.lower() for word in vocabulary.words(row.text)}
    foreign = [
        word
        for word in vocabulary.words(row.source)
        if vocabulary.has_content(word) and word.text.lower() not in own and not word.is_name
    ]
    if not foreign or not (content := _content(row, vocabulary)):
        return []
    longest = 1 if row.random.random() < 0.7 else 8
    lent, run = _run(row, foreign, longest), _run(row, content, longest)
    return [(run[0].start, run[-1].stop, row.source[lent[0].start : lent[-1].stop])]


def _scramble(row: Row, vocabulary: WordPool) -> list[Change]:
    if len(words := vocabulary.words(row.text)) < 4:
        return []
    count = len(words) if row.random.random() < 0.5 else max(4, len(words) // 2)
    first = int(row.random.integers(len(words) - count + 1))
    run = words[first : first + count]
    order = row.random.permutation(count)
    return [(word.start, word.stop, run[at].text) for word, at in zip(run, order, strict=True)]


def _stutter(row: Row, vocabulary: WordPool) -> list[Change]:
    if not (words := vocabulary.words(row.text)):
        return []
    run = _run(row, words, pick(row.random, [1, 4, len(words)]))
    again = _space(run[-1]) + row.text[run[0].start : run[-1].stop]
    return [(run[-1].stop, run[-1].stop, again * pick(row.random, [1, 1, 2, 3]))]


def _typo(row: Row, vocabulary: WordPool) -> list[Change]:
    """A slip that leaves the meaning: a letter, the case of one, or a punctuation mark."""
    slips = [(*mark.span(), "") for mark in re.finditer(r"[,，](?!\d)|[.。]$", row.text)]
    slips.append((0, 1, row.text[:1].swapcase()))
    if long := [w for w in vocabulary.words(row.text) if len(w.text) > 6 and w.text.islower()]:
        word = pick(row.random, long)
        at = int(row.random.integers(word.start + 2, word.stop - 2))
        slips += [(at, at + 1, ""), (at, at + 2, row.text[at + 1] + row.text[at])]
    return [pick(row.random, slips)]


def _apply(name: str, edit: Edit, row: Row, materials: Materials) -> Perturbed | None:
    text, reached, spans = "", 0, []
    for start, stop, new in edit(row, materials.once(WordPools).of(row.text)):
        text += row.text[reached:start]
        spans.append((len(text), len(text) + len(new)))
        text, reached = text + new, stop
    return Perturbed(text + row.text[reached:], (name,), tuple(spans)) if spans else None


_EDITS: dict[str, tuple[Edit, tuple[str, ...]]] = {
    "wrong_negation": (_negation, ()),
    "wrong_number": (_number, ()),
    "wrong_name": (functools.partial(_stand_in, True), ("pool",)),
    "wrong_role": (_role, ("pool",)),
    "wrong_word": (functools.partial(_stand_in, False), ("pool",)),
    "opposite": (_opposite, ()),
    "omission": (_omission, ("pool",)),
    "addition": (_addition, ("pool",)),
    "untranslated": (_untranslated, ("pool", "sources")),
    "scramble": (_scramble, ("pool",)),
    "stutter": (_stutter, ("pool",)),
    "typo": (_typo, ()),
}
EDIT_KINDS = {
    name: Kind(functools.partial(_apply, name, edit), uses) for name, (edit, uses) in _EDITS.items()
}
