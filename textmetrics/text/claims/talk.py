"""The English phrases with which an answer speaks of itself, its sources and its reader.

Each is matched as a fixed formula, so that whatever else its sentence says is left to be checked.
"""

from __future__ import annotations

import re
from collections.abc import Collection

from textmetrics.text.claims.placed import Placed
from textmetrics.text.segments import WORD
from textmetrics.text.stems import porter_stems
from textmetrics.text.stop_words import ENGLISH

# No formula is longer. This also bounds the time that the patterns take.
LONGEST = 300
_FILLERS = (ENGLISH - {"no", "nor", "not", "only", "never"}) | frozenset(
    """able accurately additional analysis answer answers anything article articles ask asked
    assist assistance background based basics bottom breakdown brief choose choosing
    clarification clarify compare comparison concise conclusion consider considerations context
    correct could data description detail detailed details directions document documents dr else
    enough example examples explain explained explanation facts faq features final find follow
    following follows format found general given glad glance guide happy help helpful helps
    highlights important info information instructions introduction json key know let like
    limits line list main may might need needed note notes objective options overview passage
    passages please point points possibilities prices pricing provide provided query question
    questions quick recap recommendation recommendations reference references regarding related
    request requested requirements results see several short something source sources specific
    step steps structured summaries summarised summarized summary table takeaways text things
    tips tl today topic us want way ways would
    """.split()  # noqa: SIM905
)
_SOURCES = (
    r"(?:(?:the|these|this|those|your) )?"
    r"(?:(?:provided|given|retrieved|available|supplied|above|structured) ){0,2}"
    r"(?:sources?|documents?|passages?|context|texts?|articles?|data|information|excerpts?)"
    r"(?: \d{1,2}(?:(?:,|,? and| &) \d{1,2}){0,5})?(?: provided| given| above)?"
)
_NUMBERED = r"(?:passage|source|document|doc)s? ?\d{1,2}(?:(?:,|,? and| &) ?(?:\w+ )?\d{1,2}){0,5}"
CITATION = re.compile(
    r"(?i) ?(?<![$£€])\[\^?\d{1,2}(?:[,–-] ?\d{1,2}){0,9}\]:?| ?【\d[\d:]{0,9}†?\w{0,20}】"
    rf"| ?[(\[] ?(?:(?:see|from|sources?:|as (?:mentioned|stated) in) )?{_NUMBERED} ?[)\]]"
    rf"|\b(?:according to|based on|as (?:mentioned|stated|described|noted) in) {_SOURCES}, "
    rf"|,? (?:according to|based on|as (?:mentioned|stated) in) {_SOURCES}(?=[.:]|$)"
    rf"|\b{_NUMBERED} (?:also )?(?:state|say|mention|note|explain|suggest|indicate)s?(?: that|,) "
    rf"|^{_NUMBERED}(?: states| says)?: ?|\*\*"
)
OPENER = re.compile(
    r"(?i)^(?:(?:sure(?: thing)?|certainly|of course|absolutely|okay|ok|hello(?: there)?"
    r"|hi(?: there)?|hey|(?:that(?:['’]s| is) an? )?(?:great|good|excellent) question|good luck"
    r"|thanks|thank you|you['’]re welcome|(?:i['’]m |i am )?sorry|i apologi[sz]e|unfortunately"
    r"|in (?:summary|short|conclusion)|however|therefore|overall)(?:[,!.]+ ?(?:but )?|$)"
    r"|(?:step|option|method) \d{1,2}(?:[:.] ?|$)|answer: ){1,4}"
)
_OFFER = re.compile(
    r"(?i)(?:(?:please |just )?(?:let me know|feel free to|(?:do not|don't) hesitate to)"
    r"|(?:i )?hope (?:this|that|it)|(?:i'd be |i would be |i'm |i am )?(?:happy|glad) to"
    r"|i can (?:also )?(?:help|explain|provide)|(?:thanks|thank you) for|hello|hi(?= )"
    r"|if you(?=.*(?:let me know|feel free to \w+|just ask|hesitate to \w+)\W*$)"
    r"|(?:here|below)(?:'s| is| are)(?: \d{1,2}\b)?)\b"
)
_WORD_LIMIT = re.compile(r"(?i)\b\d{1,4}[ -]words?(?: or (?:less|fewer))?|\bwithin\b|feel free")
_ADVERB = r"(?:(?:explicitly|specifically|directly|clearly) )?"
_ABSTENTIONS = [
    re.compile(rf"(?i){pattern}\W*")
    for pattern in (
        rf"{_SOURCES} (?:do|does|did)(?: not|n't) {_ADVERB}(?:say|mention|specify|state|provide"
        r"|contain|include|give|cover|address|indicate|offer|explain|discuss|list|answer)\b(.*?)",
        rf"{_SOURCES} (?:contains?|provides?|gives?|has|have|makes?|says?) "
        r"(?:no (?:information|mention|details)|nothing)\b(.*?)",
        rf"none of {_SOURCES} {_ADVERB}"
        r"(?:say|mention|specif(?:y|ie)|state|provide|contain)s?\b(.*?)",
        r"(?:(?:i|we) (?:cannot|can't|could not|couldn't|do not|don't|did not|didn't)"
        r"|(?:i am |i'm |i was )?(?:unable|not able) to|it (?:cannot be|is not possible to)) "
        r"(?:find|answer|determined?|tell|say|know|confirm|see|(?:have|provide)"
        r"(?= (?:\w+ ){0,2}(?:information|answer|details)))\b(.*?)",
        r"(?:i am|i'm) not sure\b(.*?)",
        r"(?:there(?: is|'s| are) )?(?:no|not enough|insufficient) (?:\w+ )?"
        r"(?:information|mention)\b(.*?)",
        rf"((?:\S+ ){{0,9}}?\S+)(?<! that)(?<! which) (?:is|are|was|were)(?: not|n't) "
        rf"{_ADVERB}(?:(?:mentioned|specified|stated)"
        rf"(?: in {_SOURCES})?|(?:provided|given|available|included|covered|found) in {_SOURCES})",
    )
]
TURN = re.compile(r"(?i)(?:, (?:but|although|though|so|however,?)| but|;) ")
_VERBS = r"\b(?:is|are|was|were|has|have|had|will|can|cannot|does|did|[a-z]{1,6}n't)\b"
_VERB = re.compile(f"(?i){_VERBS}")
_CLAUSE = re.compile(
    r"(?i)\b(?:but|because|since|although|that|why)\b|, (?:which|as)\b|[:;(—–]| - "
    rf"|(?:,|\band) (?!or |if |whether |I )(?:\S+ ){{1,4}}{_VERBS}|{_VERBS}.* and (?:the|its)\b"
)
_ASKS = re.compile(r"(?i)\b(?:what|which|who|when|where|how|whether|if)\b")
# A verb, to go by its ending and its place: "Ferry wins award".
_HEADLINE = re.compile(r"(?i)\w [a-z]{2,20}(?:[^\Ws']s|ed) (?!(?:and|or|of|for|in|on|to|vs)\b)\S")
_RHETORICAL = re.compile(r"(?i)(?:did|do) you (?:know|realise|realize)|\w+n't ")
_ADDRESS = re.compile(r"https?://\S+")


def _straight(sentence: Placed) -> str:
    return sentence.text.replace("’", "'") if len(sentence) <= LONGEST else ""


def stems(text: str) -> set[str]:
    """Those of the words that say something."""
    return set(porter_stems([w for w in WORD.findall(text.lower()) if w not in _FILLERS]))


def topic(phrase: Placed) -> Placed:
    """From its first word that says something to its last. Empty if it has none."""
    phrase = phrase.without(_ADDRESS)
    words = [word for word in WORD.finditer(phrase.text) if word[0].lower() not in _FILLERS]
    if not words:
        return phrase[:0]
    return phrase[len(phrase.text[: words[0].start()].rstrip("$£€")) : words[-1].end()]


def offered(sentence: Placed) -> Placed | None:
    """What follows the formula of a greeting, an announcement or an offer; None without one."""
    found = _OFFER.match(_straight(sentence))
    return sentence[found.end() :].without(_WORD_LIMIT) if found else None


def unanswered(sentence: Placed) -> Placed | None:
    """What an abstention says is not known; None for another sentence."""
    found = next(filter(None, (each.fullmatch(_straight(sentence)) for each in _ABSTENTIONS)), None)
    return sentence[slice(*found.span(1))] if found else None


def is_phrase(own: Placed, question: str) -> bool:
    """Whether a few words seem to be no sentence, and so need their question."""
    if _VERB.search(own.text) or _HEADLINE.search(own.text):
        return False
    return len(own.text.split()) <= 3 or stems(own.text).isdisjoint(stems(question))


def is_question(sentence: Placed) -> bool:
    return _straight(sentence).endswith("?") and not _RHETORICAL.match(_straight(sentence))


def smuggles(phrase: Placed, known: Collection[str]) -> bool:
    """Whether a topic goes on to a clause of its own, or has a number that is not ``known``."""
    if not (own := topic(phrase).text):
        return False
    if len(own) > LONGEST or any(stem not in known and not stem.isalpha() for stem in stems(own)):
        return True
    before = " ".join(phrase.text.partition(own)[0].split()[-2:])
    has_verb = _VERB.search(own) and not _ASKS.search(phrase.text) and phrase.text[-1] != "?"
    return bool(has_verb or before.endswith(",") or _CLAUSE.search(f"{before} {own}"))


def states(title: Placed, known: Collection[str]) -> bool:
    """Whether a heading has a verb, or says something new of what is ``known``."""
    own, text = stems(title.text), _straight(title)
    new = {stem for stem in own if stem not in known}
    if not text or text[-1] == "." or not all(map(str.isalpha, new)):
        return bool(own)
    if _ASKS.match(text) or is_question(title):
        return False
    return bool(_VERB.search(text) or (new and (new != own or _HEADLINE.search(text))))
