"""Reading stories to train on."""

from __future__ import annotations

from collections.abc import Sequence

from textmetrics.core.errors import InputError
from textmetrics.io.rated import RatedRows
from textmetrics.perturb.story import Story, joined
from textmetrics.text.segments import has_words
from textmetrics.training.examples.data import checked, field, text_lists

Sentences = tuple[str, ...]
_COLUMNS = ("sentences", "story", "text")


def sentences_of(parts: Sequence[str]) -> Sentences:
    """Each with a closing mark, so that a missing one gives no edit away."""
    story = Story.of(*joined(parts))
    return tuple(story.closed(sentence) for sentence in story.sentences if has_words(sentence))


def story_texts(rows: RatedRows) -> list[tuple[str, ...]]:
    """Each story as one text or as its sentences.

    A row has ``sentences``, ``story`` or ``text``. Or it has references or, failing those, a
    candidate, as a file to score has.
    """
    named = [name for name in _COLUMNS if rows.has(name)]
    if "texts" in rows.read.choice.chosen or len(named) == 1:
        return text_lists(rows, named)
    if named:
        # Files of several shapes were given together.
        columns = zip(*map(rows.values, named), strict=True)
        values = [next((value for value in row if value is not None), None) for row in columns]
        return checked(rows, " or ".join(named), values)
    if rows.fields([], ["references"]):
        return [(text,) for texts in field(rows, "references") for text in texts]
    if rows.fields([], ["candidates"]):
        return field(rows, "candidates")
    return text_lists(rows, _COLUMNS)


def human_stories(rows: RatedRows) -> list[Sentences]:
    """The distinct stories of two sentences or more."""
    distinct = dict.fromkeys(map(sentences_of, story_texts(rows)))
    stories = [story for story in distinct if len(story) > 1]
    if not stories:
        raise InputError(
            f"{rows.name} has no story of two sentences or more; give rows such as "
            '{"text": "Ann lost her key. She looked everywhere. It was in her coat."}'
        )
    return stories


def passages(story: Sentences, most_words: int) -> list[Sentences]:
    """Runs of sentences within ``most_words``, or of two sentences where those are longer."""
    found: list[list[str]] = [[]]
    words = 0
    for sentence in story:
        words += (length := len(sentence.split()))
        if words > most_words and len(found[-1]) > 1:
            found.append([])
            words = length
        found[-1].append(sentence)
    # A short remainder is no story.
    whole = len(found) == 1 or (len(found[-1]) > 1 and 2 * words >= most_words)
    return list(map(tuple, found if whole else found[:-1]))
