"""Penn tags and lemmas of a sentence's words: from spaCy, or by rule."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from textmetrics.text.stop_words import ENGLISH

_IRREGULAR = """arise arose arisen,awake awoke awoken,beat beat beaten,become became,begin began
begun,bend bent,bite bit bitten,bleed bled,blow blew blown,break broke broken,bring brought,build
built,burst burst,buy bought,catch caught,choose chose chosen,cling clung,come came,cost cost,creep
crept,cut cut,deal dealt,dig dug,draw drew drawn,drink drank drunk,drive drove driven,eat ate
eaten,fall fell fallen,feed fed,feel felt,fight fought,find found,flee fled,fly flew flown,forget
forgot forgotten,forgive forgave forgiven,freeze froze frozen,get got gotten,give gave given,go went
gone,grow grew grown,hang hung,have had,hear heard,hide hid hidden,hit hit,hold held,hurt hurt,keep
kept,kneel knelt,know knew known,lay laid,lead led,leap leapt,leave left,lend lent,let let,light
lit,lose lost,make made,mean meant,meet met,pay paid,put put,quit quit,read read,ride rode
ridden,ring rang rung,rise rose risen,run ran,say said,see saw seen,seek sought,sell sold,send
sent,set set,shake shook shaken,shine shone,shoot shot,shut shut,sing sang sung,sink sank sunk,sit
sat,sleep slept,slide slid,speak spoke spoken,speed sped,spend spent,spin spun,spread spread,stand
stood,steal stole stolen,stick stuck,sting stung,strike struck,swear swore sworn,sweep swept,swim
swam swum,swing swung,take took taken,teach taught,tear tore torn,tell told,think thought,throw
threw thrown,understand understood,wake woke woken,wear wore worn,weep wept,win won,write wrote
written,die died,lie lied,tie tied,add added,agree agreed,free freed,create created,change
changed,taste tasted,waste wasted,breathe breathed,invite invited,ignore ignored,explore
explored,complete completed,compete competed,delete deleted,welcome welcomed,focus focused"""
_FORMS = [entry.split() for entry in _IRREGULAR.split(",")]
_PAST = {forms[1]: forms[0] for forms in _FORMS}
_PARTICIPLES = {forms[2]: forms[0] for forms in _FORMS if len(forms) > 2}
_DETERMINERS = {"a", "an", "the", "my", "your", "his", "her", "its", "our", "their", "some", "no"}
_BEFORE_ADJECTIVES = {"am", "is", "are", "was", "were", "be", "been", "very", "so", "too", "felt"}
_ADVERBS = {"always", "often", "never", "not", "also", "just", "still", "then", "soon", "now"}
_NOUNS_IN_ING = ("thing", "morning", "evening", "spring", "string", "ceiling", "wedding")
# Stems that lost an e to their ending: lov-ed, danc-ed, smil-ed, hop-ed, but not open-ed.
_LOST_E = re.compile(
    r"(?:[cvu]|[^z]z|[^s]s|[^gn]g|[^aeiourlw]l|[^aeiou](?:at|[aiou][bdk]|[aiu]r|ut|[iu]m|in)"
    r"|^[^aeiou]*(?:qu)?[aeiouy][^aeiouwxy])$"
)


class Tagged(NamedTuple):
    tag: str
    lemma: str


def _stem(stem: str) -> str:
    if re.search(r"([bdgmnprt])\1$", stem):
        return stem[:-1]
    return stem + "e" if _LOST_E.search(stem) else stem


def _without_s(word: str) -> str:
    if word.endswith("ies") and len(word) > 4:
        return word[:-3] + "y"
    return word[:-2] if word.endswith(("sses", "shes", "ches", "xes", "oes")) else word[:-1]


def _by_rule(word: str, before: str, after_subject: bool) -> Tagged:
    if word in ("has", "have", "had"):
        return Tagged({"has": "VBZ", "have": "VBP", "had": "VBD"}[word], "have")
    if word in _ADVERBS or (word.endswith("ly") and before not in _DETERMINERS):
        return Tagged("RB", word)
    if word in ENGLISH or not word.isalpha():
        return Tagged("XX", word)
    if before not in _DETERMINERS:
        past = "VBN" if before in _BEFORE_ADJECTIVES else "VBD"
        if word in _PAST:
            return Tagged(past, _PAST[word])
        if word in _PARTICIPLES:
            return Tagged("VBN", _PARTICIPLES[word])
        if len(word) > 3 and re.search(r"[aeiouy].*(?<!e)ed$|ied$", word):
            return Tagged(past, word[:-3] + "y" if word.endswith("ied") else _stem(word[:-2]))
        if re.search(r"[aeiouy].*ing$", word) and not word.endswith(_NOUNS_IN_ING):
            return Tagged("VBG", _stem(word[:-3]))
    if before in ("i", "we", "you", "they"):
        return Tagged("VBP", word)
    if re.search(r"..[^sui]s$", word):
        return Tagged("VBZ" if after_subject else "NNS", _without_s(word))
    adjective = before in _BEFORE_ADJECTIVES or word.endswith(("ful", "ous", "less"))
    return Tagged("JJ" if adjective else "NN", word)


def _by_rules(words: Sequence[str]) -> list[Tagged]:
    tags: list[Tagged] = []
    before, after_subject = "", False
    for at, word in enumerate(words):
        tagged = _by_rule(word.lower(), before, after_subject)
        opens = not at and (tagged.tag in ("NN", "NNS", "VBD") or word.startswith("["))
        if opens or (word.istitle() and tagged.tag.startswith("N")):
            tagged = Tagged("NNP", word.lower())
        tags.append(tagged)
        if tagged.tag != "RB":
            noun = tagged.tag == "NN" and at == 1 and before in _DETERMINERS
            before = word.lower()
            after_subject = noun or tagged.tag == "NNP" or before in ("he", "she", "it")
    return tags


def tag_words(words: Sequence[re.Match[str]], tagger: Any | None) -> list[Tagged]:
    """``words`` are matches within one sentence."""
    if tagger is None or not words:
        return _by_rules([word[0] for word in words])
    # A name of the same length keeps the offsets, and reads as a placeholder should.
    text = re.sub(r"\[\w{4,7}\]", lambda found: "Alexandra"[: len(found[0])], words[0].string)
    tokens = tagger(text, disable=["parser", "ner"])
    tags = {token.idx: Tagged(token.tag_, token.lemma_.lower()) for token in tokens}
    return [tags.get(word.start(), Tagged("XX", word[0].lower())) for word in words]
