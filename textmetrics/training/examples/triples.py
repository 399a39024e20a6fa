"""What GRADE ranks: a context, its true response and a wrong one."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from textmetrics.core.arrays import Floats, Ints
from textmetrics.metrics.dialogue.grade import TURNS
from textmetrics.training.examples import data
from textmetrics.training.examples.decoys import Decoys
from textmetrics.training.examples.dull import DullReplies
from textmetrics.training.examples.negatives import Negatives

Texts = tuple[list[tuple[str, ...]], list[str]]


class Triples:
    """Each exchange twice, with a wrong response that is drawn the same at every pass.

    ``negatives`` names a sampler, or is ``hard`` for a lexical and an embedding negative. A share
    ``decoys`` of them gives way to a decoy, and a share ``dull`` of all to a dull reply.
    An exchange whose true response is dull is then left out.
    """

    def __init__(
        self,
        dialogues: list[tuple[str, ...]],
        embed: Callable[[Sequence[str]], Floats],
        negatives: str,
        decoys: float,
        seed: int,
        dull: float = 0.0,
        dull_replies: DullReplies | None = None,
    ) -> None:
        self._exchanges, self._seed, self._share = data.exchanges(dialogues, TURNS), seed, decoys
        self._dull, self._dull_replies = dull, dull_replies
        if dull_replies:
            telling = [each for each in self._exchanges if each[1] not in dull_replies]
            self._exchanges = (
                telling if len(telling) > len(self._exchanges) / 2 else self._exchanges
            )
        self._responses = list(dict.fromkeys(response for _, response in self._exchanges))
        self._number = {response: index for index, response in enumerate(self._responses)}
        kinds = ("lexical", "embedding") if negatives == "hard" else [negatives] * 2
        self._negatives = Negatives(self._responses, embed)
        self._samplers = [getattr(self._negatives, kind) for kind in kinds]
        self._decoys = Decoys(dialogues, TURNS, self._negatives)

    def __len__(self) -> int:
        return 2 * len(self._exchanges)

    def texts(self, indices: Ints, easy: bool = False) -> Texts:
        """The contexts twice over, with the true responses and then the wrong ones.

        With ``easy`` those are random, which takes no search.
        """
        contexts, true, wrong = [], [], []
        for index in indices.tolist():
            context, response = self._exchanges[index // 2]
            random = np.random.default_rng([self._seed, 2, index])
            contexts.append(context)
            true.append(response)
            if not easy and self._dull_replies and random.random() < self._dull:
                wrong.append(self._dull_replies.draw(random))
            elif not easy and random.random() < self._share:
                wrong.append(self._decoys.draw(context, response, random))
            else:
                sampler = self._negatives.random if easy else self._samplers[index % 2]
                wrong.append(self._responses[sampler(self._number[response], random)])
        return contexts * 2, true + wrong
