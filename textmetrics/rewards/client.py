"""A client for ``textmetrics serve``, on the standard library alone."""

from __future__ import annotations

import http.client
import json
import os
import random
import time
from collections.abc import Iterable, Sequence
from typing import Any
from urllib.parse import urlsplit

import numpy as np

from textmetrics.core.columns import as_list, as_number, is_missing, nested_column, text_column
from textmetrics.core.errors import InputError
from textmetrics.metrics.rows import NUMBER_FIELDS
from textmetrics.metrics.scores import Scores

TOKEN_VARIABLE = "TEXTMETRICS_TOKEN"


def checked_token(token: str | None) -> str | None:
    """The token given, else the environment's, else None."""
    token = token or os.environ.get(TOKEN_VARIABLE) or None
    if token is not None and not (token.isascii() and token.isprintable() and " " not in token):
        raise InputError("the token cannot go into a header; use ASCII letters, digits and signs")
    return token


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
            self._address, self._root = (parts.hostname or "", parts.port), parts.path.rstrip("/")
        except ValueError:
            parts = urlsplit("")
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise InputError(f"{url!r} is not an address; write it as http://127.0.0.1:8000")
        if not isinstance(timeout, int | float) or not 0 < timeout < 1e9:
            raise InputError(f"timeout={timeout!r} is not valid; give a number of seconds above 0")
        self._secure, self._timeout = parts.scheme == "https", timeout
        self._token = checked_token(token or parts.password)

    def health(self) -> dict[str, Any]:
        """The server's state, limits and metrics."""
        return self._request("GET", "/health")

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
        return {name: _scores(own) for name, own in self._request("POST", "/score", body).items()}

    def reward_func(self, queries: Any, prompts: Any, labels: Any) -> dict[str, Any]:
        """OpenRLHF's call, answered by the server's reward with lists."""
        given = {"query": queries, "prompts": prompts, "labels": labels}
        body = {key: as_list(column, key) for key, column in given.items() if column is not None}
        return self._request("POST", "/get_reward", body)

    def _request(self, method: str, route: str, body: Any = None) -> dict[str, Any]:
        data = None if body is None else json.dumps(body).encode()
        deadline, pause = time.monotonic() + self._timeout, 0.02
        status, answer = self._exchange(method, route, data)
        while status == 503 and time.monotonic() + pause < deadline:
            time.sleep(random.uniform(pause / 2, pause))
            pause = min(2 * pause, 1.0)
            status, answer = self._exchange(method, route, data)
        if status == 200:
            return answer
        kinds = {400: InputError, 413: InputError, 401: PermissionError}
        raise kinds.get(status, ConnectionError)(f"{answer.get('error', answer)} (HTTP {status})")

    def _exchange(self, method: str, route: str, data: bytes | None) -> tuple[int, dict[str, Any]]:
        kind = http.client.HTTPSConnection if self._secure else http.client.HTTPConnection
        connection = kind(*self._address, timeout=self._timeout)
        headers = {"Content-Type": "application/json"}
        if self._token:
            headers["Authorization"] = f"Bearer {self._token}"
        try:
            connection.request(method, self._root + route, data, headers)
            response = connection.getresponse()
            status, text = response.status, response.read()
        except (OSError, http.client.HTTPException) as error:
            raise ConnectionError(
                f"no answer from {connection.host}:{connection.port} ({error}); "
                "check that `textmetrics serve` runs there"
            ) from error
        finally:
            connection.close()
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
