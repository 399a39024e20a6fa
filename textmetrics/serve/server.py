"""The HTTP side of ``textmetrics serve``: routes, the token, limits and shutdown."""

from __future__ import annotations

import asyncio
import base64
import dataclasses
import hmac
import json
import logging
import signal
import socket
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import uvicorn
from fastapi import FastAPI, Request, Response
from starlette.requests import ClientDisconnect

from textmetrics import __version__
from textmetrics.core.errors import InputError
from textmetrics.rewards.formula import Outcome
from textmetrics.serve.connections import ACCEPTED_AT_ONCE, Connection, FewLines
from textmetrics.serve.monitoring import CONTENT_TYPE, Monitor
from textmetrics.serve.service import Service

_TEXTS_PER_ROW = 64
_BODIES_HELD = 32  # of the largest size, whether still arriving or in the queue
_BODY_SECONDS = 30  # or a client that stalls would hold up a shutdown for ever
_BACKLOG = 2048
_DEEPEST = 2  # a column, and a row's list of texts
_NEEDS_TOKEN = "the token is missing or wrong; send it as `Authorization: Bearer TOKEN`"
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}
# By route: the column that counts its rows, and who takes the request.
_WORK: dict[str, tuple[str, Callable[[Service, dict[str, Any]], Future[Any]]]] = {
    "/score": ("candidates", Service.submit_score),
    "/pairwise": ("candidates", Service.submit_pairwise),
    "/reward": ("completions", Service.submit_completions),
    "/get_reward": ("query", Service.submit_queries),
}

logger = logging.getLogger("textmetrics")


@dataclass(frozen=True)
class Limits:
    max_body_bytes: int
    max_rows: int
    max_queue: int


class Refusal(Exception):
    def __init__(self, status: int, reason: str) -> None:
        super().__init__(reason)
        self.status = status


class Allowance:
    """How much of something the requests in progress may hold between them."""

    def __init__(self, most: int) -> None:
        self._most, self.held = most, 0

    @contextmanager
    def hold(self, amount: int) -> Iterator[None]:
        # An idle server takes any valid request, or a large one would be put off for ever.
        if self.held and self.held + amount > self._most:
            raise Refusal(503, "the queue is full; try again shortly")
        self.held += amount
        try:
            yield
        finally:
            self.held -= amount


def _json(status: int, content: Any) -> Response:
    # ASCII, since an error may quote a lone surrogate.
    return Response(json.dumps(content), status, _HEADERS.get(status), "application/json")


def _offered_token(header: str) -> bytes:
    scheme, _, value = header.partition(" ")
    if scheme.lower() != "basic":
        return value.strip().encode() if scheme.lower() == "bearer" else b""
    # OpenRLHF sets no header, but its HTTP library sends a password that is in the address.
    try:
        return base64.b64decode(value).partition(b":")[2]
    except ValueError:
        return b""


class Routes:
    def __init__(self, service: Service, limits: Limits, token: str | None) -> None:
        self._service, self._limits, self._token = service, limits, token
        self._queue = Allowance(limits.max_queue)
        self._memory = Allowance(_BODIES_HELD * limits.max_body_bytes)
        self._monitor = Monitor(lambda: self._queue.held, lambda: service.batches)

    def _admits(self, request: Request) -> bool:
        offered = _offered_token(request.headers.get("authorization", ""))
        return self._token is None or hmac.compare_digest(offered, self._token.encode())

    async def health(self, request: Request) -> Response:
        """Open to all, for probes. What is served is told only to those who may use it."""
        facts = {"status": "ok"}
        if not self._admits(request):
            return _json(200, facts)
        state = {"version": __version__, "queued_rows": self._queue.held}
        return _json(
            200, facts | state | self._service.describe() | dataclasses.asdict(self._limits)
        )

    async def metrics(self, request: Request) -> Response:
        """Counts and latencies for Prometheus."""
        if not self._admits(request):
            return _json(401, {"error": _NEEDS_TOKEN})
        return Response(self._monitor.render(), media_type=CONTENT_TYPE)

    async def answer(self, request: Request) -> Response:
        route = request.scope["route"].path
        column, submit = _WORK[route]
        start = time.perf_counter()
        try:
            if not self._admits(request):
                raise Refusal(401, _NEEDS_TOKEN)
            with ExitStack() as held:
                body = await self._read(request, held)
                rows = self._count_rows(body, column)
                if route == "/pairwise":
                    rows = self._count_pairs(rows, self._count_rows(body, "references"))
                held.enter_context(self._queue.hold(rows))
                found = await asyncio.wrap_future(submit(self._service, body))
                if isinstance(found, Outcome):
                    found = self._service.reward_answer(found)
                response = _json(200, found)
            self._monitor.rows.inc(rows)
        except Refusal as refusal:
            response = _json(refusal.status, {"error": str(refusal)})
        except InputError as error:
            response = _json(400, {"error": str(error)[:1000]})
        except Exception as error:
            logger.error("%s failed: %r", route, error)
            response = _json(500, {"error": "scoring failed; see the server's log"})
        self._monitor.record(route, response.status_code, time.perf_counter() - start)
        return response

    async def _read(self, request: Request, held: ExitStack) -> dict[str, Any]:
        most, data = self._limits.max_body_bytes, bytearray()
        too_large = f"the body is over {most} bytes; send less, or raise --max-body-bytes"
        if int(request.headers.get("content-length", 0)) > most:
            raise Refusal(413, too_large)
        try:
            async with asyncio.timeout(_BODY_SECONDS):
                async for chunk in request.stream():
                    if len(data) + len(chunk) > most:
                        raise Refusal(413, too_large)
                    held.enter_context(self._memory.hold(len(chunk)))
                    data += chunk
        except (TimeoutError, ClientDisconnect):
            raise Refusal(408, f"the body did not arrive within {_BODY_SECONDS} s") from None
        try:
            body = json.loads(data)
        except (ValueError, RecursionError) as error:
            raise InputError(f"the body is not valid JSON ({error}); send one object") from None
        if not isinstance(body, dict):
            raise InputError(f"the body is a JSON {type(body).__name__}; send one object")
        return body

    def _count_pairs(self, candidates: int, references: int) -> int:
        """As how many rows a matrix counts."""
        pairs, most = candidates * references, _TEXTS_PER_ROW * self._limits.max_rows
        if pairs > most:
            raise Refusal(413, f"{pairs} pairs are over {most}; send fewer, or raise --max-rows")
        return max(candidates, references, pairs // _TEXTS_PER_ROW)

    def _count_rows(self, body: dict[str, Any], column: str) -> int:
        if not isinstance(body.get(column), list):
            raise InputError(f'the body has no list "{column}"; give one text per row in it')
        rows, most = len(body[column]), self._limits.max_rows
        if rows > most:
            raise Refusal(413, f"{rows} rows are over {most}; send fewer, or raise --max-rows")
        texts, level = 0, list(body.values())
        for _ in range(_DEEPEST):
            level = [item for own in level if isinstance(own, list) for item in own]
            texts += len(level)
        if any(isinstance(item, list) for item in level):
            raise InputError("the lists are nested too deeply; give each row a list of texts")
        if texts > _TEXTS_PER_ROW * most:
            raise Refusal(
                413,
                f"{texts} texts are over {_TEXTS_PER_ROW * most}; send fewer, or raise --max-rows",
            )
        return rows


def build_app(service: Service, limits: Limits, token: str | None) -> FastAPI:
    # FastAPI's own pages would load scripts from another host, and answer without the token.
    app = FastAPI(title="textmetrics", version=__version__, openapi_url=None)
    routes = Routes(service, limits, token)
    app.add_api_route("/health", routes.health, methods=["GET"])
    app.add_api_route("/metrics", routes.metrics, methods=["GET"])
    for route in _WORK:
        app.add_api_route(route, routes.answer, methods=["POST"])
    return app


def serve(app: FastAPI, listener: socket.socket, announce: Callable[[], None]) -> None:
    """Serve until SIGTERM; then take no new connection, answer what was accepted, and return."""

    class Server(uvicorn.Server):
        async def startup(self, sockets: list[socket.socket] | None = None) -> None:
            await super().startup(sockets)
            # asyncio has set the system's queue to the few that it is to accept at once.
            listener.listen(_BACKLOG)
            announce()

    quiet: dict[str, Any] = {
        "log_config": None,
        "access_log": False,
        "lifespan": "off",
        "ws": "none",
    }
    server = Server(uvicorn.Config(app, http=Connection, backlog=ACCEPTED_AT_ONCE, **quiet))
    for name in ("asyncio", "uvicorn.error", "textmetrics"):
        logging.getLogger(name).addFilter(FewLines())
    # uvicorn raises the signal again once it is done, which by default would kill the process.
    before = signal.signal(signal.SIGTERM, lambda *_: setattr(server, "should_exit", True))
    try:
        server.run([listener])
    finally:
        signal.signal(signal.SIGTERM, before)
