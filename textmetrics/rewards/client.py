"""A client for ``textmetrics serve``."""

from __future__ import annotations

import functools
import json
import os
import random
import ssl
import time
from collections.abc import Iterable, Sequence
from typing import Any
from urllib.parse import urlsplit

import numpy as np

from textmetrics.contract.rows import NUMBER_FIELDS
from textmetrics.contract.scores import Scores
from textmetrics.core.arrays import Doubles
from textmetrics.core.columns import as_list, as_number, is_missing, nested_column, text_column
from textmetrics.core.errors import InputError

TOKEN_VARIABLE = "TEXTMETRICS_TOKEN"
_FULL, _UNREACHED, _DROPPED = 503, 0, 1
_DROPS = 3  # in a row, after which only a patient request goes on


class OverLimit(InputError):
    """A request that is over one of the server's limits."""


def checked_token(token: str | None) -> str | None:
    """The token given, else the environment's, else None."""
    token = token or os.environ.get(TOKEN_VARIABLE) or None
    if token is not None and not (token.isascii() and token.isprintable() and " " not in token):
        raise InputError("the token cannot go into a header; use ASCII letters, digits and signs")
    return token


@functools.cache
def _connections(process: int, secure: bool) -> Any:
    """A forked child must not share its parent's. No proxy is given the texts or the token."""
    import httpx

    # No connection is kept, since the server may close an idle one just as it is used.
    limits = httpx.Limits(max_connections=None, max_keepalive_connections=0)
    return httpx.Client(
        trust_env=False, verify=secure and ssl.create_default_context(), limits=limits
    )


class Client:
    """Calls one server. Thread-safe, and it pickles.

    What the server refuses raises :class:`textmetrics.InputError`, a wrong token
    ``PermissionError``, and a server that is down or stays full ``ConnectionError``.

    Args:
        url: The server's address.
        token: Default: the environment variable TEXTMETRICS_TOKEN.
        timeout: The seconds to wait for an answer, and to keep trying while the queue is full.
    """

    def __init__(
        self, url: str = "http://127.0.0.1:8000", *, token: str | None = None, timeout: float = 180
    ) -> None:
        try:
            parts = urlsplit(url)
            self._url = (
                f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"
            )
            _ = parts.port
        except ValueError:
            parts = urlsplit("")
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise InputError(f"{url!r} is not an address; write it as http://127.0.0.1:8000")
        if not isinstance(timeout, int | float) or not 0 < timeout < 1e9:
            raise InputError(f"timeout={timeout!r} is not valid; give a number of seconds above 0")
        self._timeout = timeout
        self._token = checked_token(token or parts.password)

    def health(self) -> dict[str, Any]:
        """The server's state, limits and metrics."""
        return self.request("/health")

    def score(
        self,
        candidates: Iterable[str],
        *,
        metrics: Sequence[str] | None = None,
        corpus: bool = False,
        **fields: Any,
    ) -> dict[str, Scores]:
        """As ``Suite.score``, with the served ``metrics`` of these names, or with all of them.

        ``Scores.corpus`` is NaN unless asked for, since such a request cannot share a batch.
        """
        body: dict[str, Any] = {k: _column(v, k) for k, v in fields.items() if v is not None}
        body.update(
            candidates=text_column(candidates, "candidates"), metrics=metrics, corpus=corpus
        )
        return {name: _scores(own) for name, own in self.request("/score", body).items()}

    def pairwise(
        self,
        candidates: Iterable[str],
        references: Iterable[str],
        *,
        metrics: Sequence[str] | None = None,
    ) -> dict[str, Doubles]:
        """As ``Metric.pairwise``: by metric name, each candidate's score against each reference."""
        left, right = text_column(candidates, "candidates"), text_column(references, "references")
        body = {"candidates": left, "references": right, "metrics": metrics}
        return {
            name: np.array(own["values"], np.float64).reshape(len(left), len(right))
            for name, own in self.request("/pairwise", body).items()
        }

    def reward_func(self, queries: Any, prompts: Any, labels: Any) -> dict[str, Any]:
        """OpenRLHF's call, answered by the server's reward with lists."""
        given = {"query": queries, "prompts": prompts, "labels": labels}
        body = {key: as_list(column, key) for key, column in given.items() if column is not None}
        return self.request("/get_reward", body)

    def request(self, route: str, body: Any = None, *, patient: bool = False) -> dict[str, Any]:
        """A route's answer. A ``patient`` request also waits for a server that is starting anew."""
        data = None if body is None else json.dumps(body).encode()
        deadline, pause, drops = time.monotonic() + self._timeout, 0.02, 0
        # No route changes anything, so a request that may have arrived can be sent again.
        while (found := self._exchange(route, data))[0] != 200:
            status, answer = found
            drops = drops + 1 if status == _DROPPED else 0
            again = status == _FULL or 0 < drops <= _DROPS
            again = again or (patient and status in (_UNREACHED, _DROPPED, 502, 504))
            if not again or time.monotonic() + pause >= deadline:
                kinds = {400: InputError, 413: OverLimit, 401: PermissionError}
                code = f" (HTTP {status})" if status > _DROPPED else ""
                raise kinds.get(status, ConnectionError)(f"{answer.get('error', answer)}{code}")
            time.sleep(random.uniform(pause / 2, pause))
            pause = min(2 * pause, 1.0)
        return found[1]

    def _exchange(self, route: str, data: bytes | None) -> tuple[int, dict[str, Any]]:
        import httpx

        method, headers = "GET" if data is None else "POST", {"Content-Type": "application/json"}
        if self._token:
            headers["Authorization"] = f"Bearer {self._token}"
        try:
            response = _connections(os.getpid(), self._url.startswith("https")).request(
                method, self._url + route, content=data, headers=headers, timeout=self._timeout
            )
        except httpx.HTTPError as error:
            cure = "check that `textmetrics serve` runs there"
            unreached = isinstance(error, httpx.ConnectError | httpx.TimeoutException)
            reason = f"no answer from {self._url} ({error}); {cure}"
            return _UNREACHED if unreached else _DROPPED, {"error": reason}
        status, text = response.status_code, response.content
        try:
            return status, dict(json.loads(text))
        except (ValueError, TypeError):
            # A proxy's own page, or another program's.
            error_text = f"the answer is not textmetrics' JSON: {text[:80]!r}"
            return 502 if status == 200 else status, {"error": error_text}


def _column(column: Any, field: str) -> list[Any]:
    if field in NUMBER_FIELDS:
        return [as_number(value, field, row) for row, value in enumerate(as_list(column, field))]
    return nested_column([() if is_missing(v) else v for v in as_list(column, field)], field)


def _scores(own: dict[str, Any]) -> Scores:
    return Scores(
        values=None if own["values"] is None else np.array(own["values"], np.float64),
        parts={part: np.array(values, np.float64)[()] for part, values in own["parts"].items()},
        corpus=np.nan if own["corpus"] is None else own["corpus"],
        details=None,
        flags={flag: np.array(values, bool) for flag, values in own["flags"].items()},
        signature=own["signature"],
        totals=np.empty(0),
    )
