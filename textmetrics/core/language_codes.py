"""The codes of languages, as people write them."""

import re

# The longer codes of those languages that have defaults of their own.
_LONGER = """
eng:en zho:zh chi:zh cmn:zh jpn:ja kor:ko tha:th lao:lo khm:km mya:my tur:tr deu:de ger:de fra:fr
spa:es por:pt ita:it nld:nl rus:ru ukr:uk ces:cs pol:pl heb:he ara:ar arb:ar hin:hi fin:fi ron:ro
swe:sv vie:vi ind:id jp:ja cn:zh
"""
_SHORTER = dict(pair.split(":") for pair in _LONGER.split())
_CODE = r"([a-z]{2,3})(?:_[A-Za-z]{2,4}|-[A-Z][a-z]{3})*(?:-[A-Z]{2}|-\d{3})?"
_PAIR = re.compile(rf"(?:{_CODE}-)??{_CODE}")
# In lower case these would pass for the second language of a pair.
_REGIONS = re.compile(r"(zh|en|pt)-(?:cn|tw|hk|hans|hant|us|gb|sci|(?<=pt-)br)")


def target_language(value: object) -> str | None:
    """The language of ``zh``, ``zh-CN``, ``zho_Hans`` or ``en-zh``; None for anything else."""
    text = str(value).strip()
    text = text.lower() if text.isupper() else text
    if not isinstance(value, str) or not (
        found := _REGIONS.fullmatch(text) or _PAIR.fullmatch(text)
    ):
        return None
    return _SHORTER.get(code := found.groups()[-1], code)
