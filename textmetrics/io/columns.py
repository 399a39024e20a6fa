"""Which columns of a file hold which field of a metric."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence

from textmetrics.core.errors import InputError

# For each field, its own names and then the other names that people give it.
_NAMES = {
    "candidates": (
        "candidate",
        "cand hypothesis hypotheses hyp prediction pred output response completion generation "
        "generatedtext systemoutput modeloutput mt",
    ),
    "references": ("reference", "ref target gold groundtruth"),
    "sources": ("source", "src document article"),
    "contexts": ("context", "history prompt"),
    "id": ("id", ""),
    "texts": ("text", ""),
}
# What other tools write: the columns that give it away, and its names for the fields.
_LAYOUTS = {
    "filteredresps": {"candidates": "filteredresps", "id": "docid"},  # lm-evaluation-harness
    "userinput": {"contexts": "userinput", "sources": "retrievedcontexts"},  # ragas
    "question answer contexts": {  # ragas before 0.2
        "candidates": "answer",
        "contexts": "question",
        "sources": "contexts",
    },
    "predict label": {"candidates": "predict", "references": "label"},  # LLaMA-Factory
}
_CHATS = ("messages", "conversation", "conversations", "chat")
_NUMBERED_REFERENCE = re.compile(r"(?:reference|ref)s?(\d{1,3}|[a-d])")


def _key(name: str) -> str:
    return re.sub(r"[\s_.\-\ufeff\u200b]", "", name).casefold()


def singular(field: str) -> str:
    return field.removesuffix("s")


def field_name(word: str) -> str:
    """The field that a user means by ``candidate`` or ``candidates``."""
    return word if word == "id" else singular(word) + "s"


def _spellings(words: str) -> set[str]:
    return {word + ending for word in words.split() for ending in ("", "s")}


_KNOWN = _spellings(" ".join(word for pair in _NAMES.values() for word in pair))
_KNOWN |= {*_CHATS, *(name for layout in _LAYOUTS.values() for name in layout.values())}


def count_known(cells: Iterable[str], expected: Iterable[str]) -> int:
    """How many of a row's cells read like the name of a column."""
    keys = {_key(cell) for cell in cells if len(cell) < 200}
    known = _KNOWN | {_key(name) for name in expected}
    return sum(key in known or bool(_NUMBERED_REFERENCE.fullmatch(key)) for key in keys)


def _listing(names: Sequence[str]) -> str:
    shown = ", ".join(repr(name[:40]) for name in names[:20])
    return shown + (", ..." if len(names) > 20 else "")


def written_as_list(name: str) -> bool:
    """Whether a table has this column of candidates as lists. Any other holds the model's text."""
    return _key(name) in (*_CHATS, "filteredresps")


class Header:
    """The column names of one file.

    JSON rows can bring new names at any point. ``first`` is then the header that the file began
    with, and a choice made there stands. Parallel files have no names to go by, so the columns
    of each field are ``fixed``.
    """

    def __init__(
        self,
        file: str,
        names: Sequence[str],
        *,
        cure: str = "",
        option: str = "--column {field}=NAME",
        first: Header | None = None,
        fixed: Mapping[str, list[str]] | None = None,
        plain: bool = False,
    ) -> None:
        self.plain = plain  # of a file that is only lines of text
        self.file = file
        self.names = list(names)
        self.fixed = fixed
        self._cure, self._option = cure, option
        self.first: Header | None = first and (first.first or first)

    def find(self, name: str) -> str | None:
        """The column called ``name``: exactly, or else but for case, spaces and underscores.

        A path into a column, such as ``out.choices.0``, is returned as it is.
        """
        matches = [other for other in self.names if other == name]
        matches = matches or [other for other in self.names if _key(other) == _key(name)]
        if len(matches) > 1:
            raise InputError(
                f"{self.file} has {len(matches)} columns named {name!r}; rename all but one"
            )
        return matches[0] if matches else name if name.partition(".")[0] in self.names else None

    def require(self, name: str) -> str:
        found = self.find(name)
        if found is None:
            raise self._missing(f"column {name!r}", "check the spelling")
        return found

    def recognise(self, field: str) -> list[str]:
        """The columns that hold ``field``, going by their names. Only references have several."""
        if self.fixed is not None:
            return self.fixed.get(field, [])
        # What `idf fit` counts: the references, or else a column named text.
        if field == "texts" and (references := self.recognise("references")):
            return references
        own, others = _NAMES.get(field, (_key(singular(field)), ""))
        numbered = [
            name
            for name in self.names
            if field == "references" and _NUMBERED_REFERENCE.fullmatch(_key(name))
        ]
        if self.first and not numbered and (settled := self.first.recognise(field)):
            return settled
        keys = {_key(name): name for name in self.names}
        for signs, layout in _LAYOUTS.items():
            usual = keys.keys() & {"candidate", "candidates", "id" if field == "id" else own}
            if keys.keys() >= {*signs.split()} and layout.get(field) in keys and not usual:
                return [keys[layout[field]]]
        for words in (own, others):
            spellings = {words} if field == "id" else _spellings(words)
            matches = [name for name in self.names if _key(name) in spellings]
            if len(matches) > 1 and field == "id":
                return [self.require("id")]
            if len(matches) > 1:
                raise InputError(
                    f"{self.file}: any of the columns {_listing(matches)} could be the "
                    f"{singular(field)}; choose with {self._option.format(field=singular(field))}"
                )
            if numbered:
                plain = [name for name in self.names if _key(name) in ("reference", "ref")]
                return [self.require(name) for name in dict.fromkeys(matches + plain + numbered)]
            if matches:
                return matches
        return [keys[key] for key in _CHATS if key in keys and field in ("candidates", "contexts")][
            :1
        ]

    def choose(self, field: str, chosen: Sequence[str]) -> list[str]:
        """The columns of a field that must be there: the ``chosen`` ones, if any."""
        columns = [self.require(name) for name in chosen] or self.recognise(field)
        if not columns:
            name = singular(field)
            option = "--column NAME" if field == "texts" else self._option.format(field=name)
            raise self._missing(f"{name} column", f"name it with {option}")
        return columns

    def _missing(self, what: str, cure: str) -> InputError:
        return InputError(
            f"{self.file} has no {what} (it has {_listing(self.names) or 'none'}); "
            f"{self._cure or cure}"
        )
