"""The explanation of a story's score: what each sentence costs."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from textmetrics.contract.explanation import Explanation
from textmetrics.core.arrays import Doubles
from textmetrics.core.terminal import html_text, printable

if TYPE_CHECKING:
    from rich.console import RenderableType

_WORST, _OTHER = "#f57800", "#1e82dc"
_SENTENCE_LIMIT, _LABEL_LIMIT = 1000, 60


@dataclass(frozen=True, eq=False, repr=False)
class SentenceCosts(Explanation):
    """Attributes:
    sentences: Those that were read, as they are written.
    costs: How much the score rises when each is left out; 0 for the first, which is a given.
    truncated: Whether the story goes on past the length limit.
    """

    sentences: list[str]
    costs: Doubles
    truncated: bool

    @property
    def worst(self) -> int | None:
        """The index of the sentence that costs most, among those after the first."""
        return 1 + int(self.costs[1:].argmax()) if len(self.sentences) > 1 else None

    def _headline(self) -> str:
        if self.worst is None:
            headline = "There are too few sentences to compare."
        elif self.costs[self.worst] > 0:
            rise = self.costs[self.worst]
            headline = (
                f"Sentence {self.worst + 1} costs most: the score is {rise:.4f} higher without it."
            )
        else:
            headline = (
                f"Leaving out a sentence only lowers the score; sentence {self.worst + 1} "
                "is missed least."
            )
        return headline + " The story's end is past the length limit." * self.truncated

    def _lines(self) -> list[tuple[str, str, str, bool]]:
        numbered = enumerate(zip(self.sentences, self.costs, strict=True))
        return [
            (str(at + 1), f"{cost:+.4f}", text, at == self.worst) for at, (text, cost) in numbered
        ]

    def view_terminal(self) -> RenderableType:
        from rich.console import Group
        from rich.table import Table
        from rich.text import Text

        table = Table("", "cost", "sentence", box=None, pad_edge=False)
        for number, cost, sentence, worst in self._lines():
            text = Text(printable(sentence, width=_SENTENCE_LIMIT))
            table.add_row(number, cost, text, style=_WORST if worst else None)
        return Group(Text(self._headline()), table)

    def view_html(self) -> str:
        body = ""
        for number, cost, sentence, worst in self._lines():
            tag = "mark" if worst else "span"
            body += (
                f'<tr><td>{number}</td><td style="padding:0 1em">{cost}</td><td><{tag} dir="auto">'
                f"{html_text(sentence, width=_SENTENCE_LIMIT)}</{tag}></td></tr>"
            )
        return (
            f'<p>{html_text(self._headline())}</p><table style="text-align:left">'
            f'<tr><th></th><th style="padding:0 1em">cost</th><th>sentence</th></tr>{body}</table>'
        )

    def view_plot(self, figure: Any) -> None:
        labels = [printable(sentence, width=_LABEL_LIMIT) for sentence in self.sentences]
        figure.set_size_inches(9, 1.6 + 0.25 * len(labels))
        axes = figure.add_subplot(xlabel="rise in the score without the sentence")
        places = range(len(labels))
        axes.barh(
            places, self.costs, color=[_WORST if at == self.worst else _OTHER for at in places]
        )
        axes.set_yticks(places, labels, parse_math=False)
        axes.invert_yaxis()
