"""A server's reward, in the place of a formula of one's own."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np

from textmetrics.core.errors import InputError
from textmetrics.rewards.calls import Written
from textmetrics.rewards.client import Client, OverLimit
from textmetrics.rewards.formula import Outcome


class Remote:
    """Sends completions as they were written, so that the server's settings decide everything."""

    def __init__(self, client: Client) -> None:
        self._client, health = client, client.health()
        if "reward" not in health:
            raise PermissionError("the server needs a token; give token=, or set TEXTMETRICS_TOKEN")
        if "reward_shape" not in health:
            raise InputError(health.get("why_no_reward", "the server is too old; upgrade it"))
        shape, self._most = health["reward_shape"], health["max_rows"]
        self.name, self.range = health["reward"], tuple(shape["range"])
        self.needs, self.optional, self.reads, self.keys = (
            tuple(shape[key]) for key in ("needs", "optional", "reads", "keys")
        )

    def __call__(self, jobs: list[list[Written]]) -> list[Outcome]:
        rows = list(chain.from_iterable(jobs))
        pieces = (rows[start : start + self._most] for start in range(0, len(rows), self._most))
        tables = [table for piece in pieces for table in self._tables(piece)]
        return Outcome(self.keys, np.hstack([np.empty((2 + len(self.keys), 0)), *tables])).cut(jobs)

    def _tables(self, rows: list[Written]) -> Iterator[Any]:
        body: dict[str, Any] = {field: [row.cell[field] for row in rows] for field in rows[0].cell}
        body.update(completions=[row.text for row in rows], openings=[row.opening for row in rows])
        try:
            answer = self._client.request("/reward", body, patient=True)
        except OverLimit:
            if not (half := len(rows) // 2):
                raise
            yield from chain(self._tables(rows[:half]), self._tables(rows[half:]))
            return
        if tuple(answer["extra_logs"]) != self.keys:
            raise ConnectionError("the server now has another reward; start it as it was before")
        yield [answer["rewards"], answer["scores"], *answer["extra_logs"].values()]
