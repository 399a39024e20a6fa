"""Limits on what clients can make the server hold: connections, and lines of its log."""

from __future__ import annotations

import asyncio
import logging
import resource
import time
from typing import Any

from uvicorn.protocols.http.h11_impl import H11Protocol

IDLE_SECONDS = 10
# Connections are taken this many at a time, before any of them is counted.
ACCEPTED_AT_ONCE = 8
_MOST_CONNECTIONS, _SPARE_DESCRIPTORS = 4096, 64
_LINES_A_MINUTE = 20


def most_connections() -> int:
    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return (
        _MOST_CONNECTIONS
        if limit < 0
        else min(max(limit - _SPARE_DESCRIPTORS, 8), _MOST_CONNECTIONS)
    )


class Connection(H11Protocol):
    """Is closed if no whole header arrives in time. A full server drops the longest idle."""

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self.idle_since = time.monotonic()
        self._timer = asyncio.get_running_loop().call_later(IDLE_SECONDS, self._check)
        if len(self.connections) > most_connections():
            others: Any = self.connections
            idle = (c for c in others if not c.is_working() and not c.transport.is_closing())
            min(idle, key=lambda connection: connection.idle_since).transport.abort()

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def on_response_complete(self) -> None:
        self.idle_since = time.monotonic()
        super().on_response_complete()

    def is_working(self) -> bool:
        """Whether a whole request awaits its answer."""
        return bool(self.cycle and not self.cycle.response_complete and not self.cycle.more_body)

    def _check(self) -> None:
        # A body and an answer may take longer; the routes limit the time for a body.
        begun = self.cycle and not self.cycle.response_complete
        patience = IDLE_SECONDS * (6 if self.transport.get_write_buffer_size() else 1)
        stalled = self.flow.write_paused or not begun
        if stalled and time.monotonic() - self.idle_since >= patience:
            self.transport.abort()
        else:
            self._timer = asyncio.get_running_loop().call_later(1, self._check)


class FewLines(logging.Filter):
    """Lets a few lines a minute through."""

    def __init__(self) -> None:
        super().__init__()
        self._minute = self._count = 0

    def filter(self, record: logging.LogRecord) -> bool:
        minute = int(time.monotonic() // 60)
        self._minute, self._count = minute, self._count * (minute == self._minute) + 1
        return self._count <= _LINES_A_MINUTE
