"""Short answers, right and wrong, as (reference, candidate, quality).

Names of countries, months and the like, and the forms of dates, numbers and lists, are Unicode
CLDR's, through Babel.
"""

import datetime
import functools
import math
import random
import re
from collections import defaultdict

from babel import Locale, dates, lists, numbers, units

from benchmarks.training.answer_phrases import NUMBER_WORDS, PHRASES
from textmetrics.perturb.edit_pool import WordPool
from textmetrics.text.language import language_of

BARE, RIGHT, HEDGED, WRONG = 0.93, 0.84, 0.1, 0.04
LANGUAGES = [*PHRASES, *["en"] * 6, "de", "zh", "es", "fr", "ru"]
UNITS = "length-kilometer length-meter mass-kilogram duration-day duration-year duration-hour"


def judged(rows):
    """People's verdicts. A row is compared with the accepted answer that it has most of."""
    by_question = defaultdict(list)
    for row in rows:
        text = row["candidate"][:900]

        def present(answer, text=text):
            pairs = [answer.lower()[at : at + 3] for at in range(max(1, len(answer) - 2))]
            return sum(pair in text.lower() for pair in pairs) / (len(pairs) + 1)

        # Ties are broken by chance, or an alias's case would tell right rows from wrong ones.
        answers = [a for a in row["references"] if a.strip()]
        answers = sorted(random.Random(row["doc_id"]).sample(answers, len(answers)), key=present)
        right = row["human"]["correct"]
        if answers and (not right or present(answers[-1]) > 0.25):
            longer = math.log(max(len(text) / (len(answers[-1]) + 30), 1))
            yield answers[-1], text, max(BARE - 0.04 - 0.06 * longer, 0.7) if right else WRONG
        if 30 < len(text) < 200 and text.endswith("."):
            by_question[row["doc_id"]].append((text, right))
    for own in by_question.values():
        for reference in [text for text, right in own if right][:1]:
            for text, right in own:
                if text != reference and 0.6 < len(text) / len(reference) < 1.6:
                    yield reference, text, 0.68 if right else 0.12


@functools.cache
def _kinds(language):
    locale = Locale(language)
    cities = [zone["city"] for zone in locale.time_zones.values() if "city" in zone]
    countries = [name for code, name in locale.territories.items() if code.isalpha()]
    months, days = (names["format"]["wide"].values() for names in (locale.months, locale.days))
    tongues = [name for code, name in locale.languages.items() if len(code) == 2]
    kinds = [cities, cities, countries, countries, months, days, tongues]
    return [sorted(kind) for kind in kinds if len(kind) > 5]


def _near(number, draw):
    digits = list(str(number))
    at = draw.choice([len(digits) - 1, draw.randrange(len(digits))])
    digits[at] = draw.choice([d for d in "0123456789"[at == 0 :] if d != digits[at]])
    return draw.choice(
        [int("".join(digits))] * 5 + [number * 10 + 1, number * 10 or 7, -number or 2]
    )


def _number(language, draw):
    """The spellings of one answer, and some other answers."""
    form = draw.random()
    if form < 0.15 and (words := NUMBER_WORDS.get(language)):
        own, *others = draw.sample(range(len(words)), 4)
        return [words[own], str(own)], [draw.choice([words[n], str(n)]) for n in others]
    own = draw.randint(1000, 2030) if form < 0.45 else int(10 ** draw.uniform(0, 6))
    scale, unit = draw.choice([1, 1, 1, 10, 100]), draw.choice(UNITS.split())

    def spelled(n):
        if form < 0.45:
            return [str(n)]
        plain = numbers.format_decimal(n / scale, locale=language, group_separator=False)
        if form < 0.6:
            return [
                units.format_unit(n / scale, unit, size, locale=language)
                for size in ("long", "short")
            ]
        return [numbers.format_decimal(n / scale, locale=language), plain]

    return spelled(own), [draw.choice(spelled(_near(own, draw))) for _ in range(3)]


def _date(language, draw):
    day = datetime.date(draw.randint(1500, 2030), draw.randint(1, 12), draw.randint(1, 28))
    locales = ["en_US", "en_GB"] if language == "en" else [language]

    def spelled(date):
        forms = [
            dates.format_date(date, f, locale=at) for at in locales for f in ("long", "medium")
        ]
        return [*forms, forms[0], date.isoformat()]

    others = [day.replace(year=day.year + draw.choice([-10, -1, 1, 2]))]
    others += [
        day.replace(month=day.month % 12 + 1),
        day.replace(day=(day.day + draw.randrange(9)) % 28 + 1),
    ]
    return spelled(day), [draw.choice(spelled(other)) for other in draw.sample(others, 3)]


def _guesses(answers, language, draw):
    answers = draw.sample(answers, len(answers))
    if draw.random() < 0.6:
        return lists.format_list(answers, "or", locale=language)
    return draw.choice([", ", ", ", " / ", " ", "; ", "\n", "? ", ". "]).join(answers)


def _group(spellings, others, language, draw):
    giving, denying, hedging = PHRASES[language]
    reference, other = draw.choice(spellings), draw.choice(others)

    def own():
        text = draw.choice(spellings)
        return text.lower() if draw.random() < 0.08 else text

    phrase = draw.choice(giving)
    options = [
        (own(), BARE),
        (phrase.format(own(), other=other), RIGHT),
        (draw.choice(giving).format(own(), other=other), RIGHT),
        (other, WRONG),
        (
            phrase.format(other, other=draw.choice([x for x in others if x != other] or others)),
            WRONG,
        ),
        (draw.choice(denying).format(own(), other=other), WRONG),
        (
            draw.choice(hedging).format(
                _guesses([own(), *others[: draw.randint(1, 3)]], language, draw)
            ),
            HEDGED,
        ),
    ]
    options += [(" ".join([own()] * draw.randint(2, 5)), 0.3)] * (draw.random() < 0.15)
    reference = draw.choice([reference] * 14 + [reference.upper(), reference.lower()])
    return [(reference, text, quality) for text, quality in options if text != reference]


def _listing(kind, language, draw):
    *items, other = draw.sample(kind, draw.randint(4, 6))

    def written(own):
        own = draw.sample(own, len(own)) if draw.random() < 0.4 else own
        marks = draw.choice(["- {1}", "* {1}", "{0}. {1}", "• {1}"])
        bullets = "\n".join(marks.format(*pair) for pair in enumerate(own, 1))
        joined = lists.format_list(own, locale=language)
        sentence = draw.choice(PHRASES[language][0][:4]).format(joined, other=other)
        return draw.choice([bullets, bullets, ", ".join(own), joined, sentence])

    reference = lists.format_list(items, locale=language)
    wrong = [(written([*items[1:], other]), 0.15), (written(items[1:]), 0.3)]
    wrong.append((written(draw.sample(kind, len(items))), WRONG))
    return [(reference, *own) for own in [(written(items), RIGHT), (written(items), RIGHT), *wrong]]


def made_up(count, names, draw):
    """``names`` are lists of English answers of one kind."""
    for _ in range(count):
        language, form = draw.choice(LANGUAGES), draw.random()
        kind = draw.choice(names if language == "en" and draw.random() < 0.7 else _kinds(language))
        if form < 0.42:
            spellings, others = (_date if form < 0.12 else _number)(language, draw)
        elif form < 0.52 and len(kind) > 6:
            yield from _listing(kind, language, draw)
            continue
        else:
            own, *others = draw.sample(kind, 4)
            spellings = [own]
        if others := [other for other in others if other not in spellings]:
            yield from _group(spellings, others, language, draw)


def kinds_of_answers(rows):
    """Accepted answers, grouped by what their questions ask for."""
    kinds = defaultdict(set)
    for row in rows:
        asked = re.search(
            r"\b(who|where|(?:which|what) (?!is|was|are|did)\w+)", row["source"].lower()
        )
        inside = [a for a in row["references"] if 2 < len(a) < 30 and a in row["candidate"]]
        if asked and inside:
            kinds[asked[1].split()[-1]].add(max(inside, key=len))
    return [sorted(kind) for kind in kinds.values() for _ in range(len(kind) // 6)]


def within_sentences(sentences, answered, draw):
    """A name or a number in a real sentence is the answer. ``answered`` has some found already."""
    by_language = defaultdict(list)
    for sentence in sentences:
        by_language[language_of(sentence)].append(sentence)
    found = [("en", sentence, answer, others) for sentence, answer, others in answered]
    for language in sorted(by_language.keys() & PHRASES.keys()):
        vocabulary = WordPool(by_language[language])
        for sentence in by_language[language]:
            words = vocabulary.words(sentence)
            digits = [word.text for word in words if word.text.isascii() and word.text.isdigit()]
            content = [word for word in words if vocabulary.has_content(word)]
            if digits and draw.random() < 0.6:
                answer = draw.choice(digits)
                others = [str(abs(_near(int(answer), draw))) for _ in range(2)]
            elif content:
                word = draw.choice([word for word in content if word.is_name] or content)
                answer, others = word.text, vocabulary.stand_ins(word)
            else:
                continue
            found.append((language, sentence, answer, others))
    for language, sentence, answer, others in found:
        others = [x for x in draw.sample(others, min(3, len(others))) if x not in sentence]
        if others and sentence.count(answer) == 1:
            guesses = lists.format_list(
                draw.sample([answer, *others], 1 + len(others)), "or", locale=language
            )
            yield answer, sentence, RIGHT - 0.06
            yield answer, sentence.replace(answer, others[0]), WRONG
            yield answer, sentence.replace(answer, guesses), HEDGED
            denial = PHRASES[language][1][0].format(answer)
            if language in ("en", "de", "ru", "zh") and re.search(
                rf"(is|was|ist|war|—|是) ?{re.escape(answer)}", sentence
            ):
                yield (
                    answer,
                    sentence.replace(
                        "是" * (language == "zh") + answer, denial[0].lower() + denial[1:]
                    ),
                    WRONG,
                )
