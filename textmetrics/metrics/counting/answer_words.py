"""SQuAD's normalisation of answers, for any script, with each number spelled by its value."""

from __future__ import annotations

import functools
import re
import unicodedata
from decimal import Context, Decimal

import regex

from textmetrics.text.tokenizers.splitters import CLUSTER

# Groups of thousands come first. A run with a second point, such as 20.07.1969, is several numbers.
_UNSIGNED = (
    r"(?<![\d.,])(?:[1-9]\d{0,2}+(?P<group>[,.' ])\d{3}(?:(?P=group)\d{3}){0,9}+"
    r"(?:(?!(?P=group))[.,]\d++)?|\d++(?:\.\d++|,\d\d?+)?|0,\d++|(?<![^\s(=$-])\.\d++)(?![.,]?\d)|\d++"
)
_NUMBER = re.compile(
    r"(?P<minus>(?<![^\s(\[{=:$*\u2e80-\u9fff])-)?"
    r"(?:(?:\\[dt]?frac\{|(?<![\d/.,]))(?P<above>\d{1,9}+)(?:/|\}\{)(?P<below>[1-9]\d{0,8}+)"
    rf"(?![/.,]?\d)|(?P<digits>{_UNSIGNED}))",
    re.ASCII,
)
_DIGIT, _OTHER_DIGIT = re.compile(r"\d"), re.compile(r"(?![0-9])\d")
_SIGNS = str.maketrans("−⁄’٫٬", "-/'.,")
# Letters of private use keep a number's point and sign through the removal of punctuation.
_KEPT = str.maketrans(".-", "\ue000\ue001")
_PUNCTUATION = regex.compile(r"[\p{P}$+<=>^`|~\p{Variation_Selector}]+")
_BETWEEN_DIGITS = re.compile(r"(?<=\d)[^\w\s\ue000\ue001]++(?=[\d\ue001])")
_UNSPACED = regex.compile(f"{CLUSTER}|\\p{{So}}")
_ARTICLES = ("a", "an", "the")
_QUOTIENTS = Context(prec=28)


def _folded(text: str) -> str:
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).translate(_SIGNS)
        text = _OTHER_DIGIT.sub(lambda digit: str(unicodedata.decimal(digit[0])), text)
    return text.casefold()


def _value(number: re.Match[str], decimal: str) -> str:
    digits, group = number["digits"], number["group"]
    if digits is None:
        digits = f"{_QUOTIENTS.divide(Decimal(number['above']), Decimal(number['below'])):f}"
    # 1.000 and 1,000 can be read both ways, and 1.000,5 and 1,000,000 only one.
    elif group and (group != decimal or len(digits) - digits.index(group) > 4):
        digits = digits.replace(group, "")
    whole, _, fraction = digits.replace(",", ".").partition(".")
    value = f"{whole.lstrip('0') or 0}.{fraction}".rstrip("0").rstrip(".")
    return f"-{value}" if number["minus"] and value != "0" else value


@functools.lru_cache(maxsize=1 << 10)
def numbers_in(text: str, decimal: str = ".") -> frozenset[str]:
    """The values of the numbers that are written in digits."""
    if not _DIGIT.search(text):
        return frozenset()
    return frozenset(_value(number, decimal) for number in _NUMBER.finditer(_folded(text)))


def answer_words(text: str, decimal: str = ".") -> list[str]:
    """Without case, punctuation and English articles, unless the text is nothing else.

    In a script without spaces, each character or syllable is a word.
    """
    text = folded = _folded(text)
    if _DIGIT.search(text):
        text = _NUMBER.sub(lambda number: _value(number, decimal).translate(_KEPT), text)
        text = _BETWEEN_DIGITS.sub(" ", text)
    text = _PUNCTUATION.sub("", text)
    words = (text if text.isascii() else _UNSPACED.sub(r" \g<0> ", text)).split()
    return [word for word in words if word not in _ARTICLES] or words or folded.split()
