"""``textmetrics serve``."""

import ipaddress
import socket
from typing import Annotated, Any

import typer

from textmetrics.cli import inputs
from textmetrics.cli.console import note
from textmetrics.core.errors import InputError
from textmetrics.core.process import limit_threads


def _limit(help: str) -> Any:
    return typer.Option(metavar="N", min=1, help=help)


def command(
    metric: Annotated[
        list[str] | None,
        typer.Option(
            "--metric",
            "-m",
            metavar="SPEC",
            help="A metric to serve. May be repeated. [that of the default reward]",
            show_default=False,
        ),
    ] = None,
    reward: Annotated[
        str,
        typer.Option(
            metavar="NAME|JSON",
            help="The reward to serve: a served metric's name, or Reward's arguments as a "
            "JSON object. [the first metric]",
            show_default=False,
        ),
    ] = "",
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Any other than loopback needs a token.")
    ] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(metavar="N", min=0, max=65535, help="0 takes a free one.")
    ] = 8000,
    token: Annotated[
        str | None,
        typer.Option(
            metavar="SECRET",
            help="What clients must send. Prefer the variable TEXTMETRICS_TOKEN, which other "
            "users of the machine cannot see.",
        ),
    ] = None,
    max_body_bytes: Annotated[int, _limit("The largest request.")] = 8 << 20,
    max_rows: Annotated[int, _limit("The most rows in a request.")] = 1024,
    max_queue: Annotated[int, _limit("The most rows accepted and not yet answered.")] = 4096,
    lang: inputs.Lang = None,
    threads: inputs.Threads = None,
) -> None:
    """Score over HTTP, and give rewards to trainers. Concurrent requests share batches."""
    limit_threads(threads)

    from textmetrics.contract.registry import load
    from textmetrics.rewards.client import checked_token
    from textmetrics.rewards.entry_points import parse_settings
    from textmetrics.rewards.reward import DEFAULT_SPEC
    from textmetrics.serve.service import Service

    token, settings = checked_token(token), parse_settings(reward, "--reward")
    # The address is taken first, so that a mistake in it shows before a model loads.
    with _bind(host, port, token) as listener:
        try:
            from textmetrics.serve.server import Limits, build_app, serve
        except ImportError as error:
            raise InputError(
                "the server needs FastAPI and uvicorn; run: pip install '.[serve]'"
            ) from error
        service = Service(load(metric or [DEFAULT_SPEC], threads=threads, lang=lang), settings)
        service.warm_up()
        note(
            f"the reward is {service.reward.__name__}" if service.reward else service.why_no_reward
        )
        address, port = listener.getsockname()[:2]
        url = f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"
        app = build_app(service, Limits(max_body_bytes, max_rows, max_queue), token)
        serve(app, listener, lambda: note(f"serving {', '.join(service.suite)} on {url}"))


def _bind(host: str, port: int, token: str | None) -> socket.socket:
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError) as error:
        raise InputError(f"--host {host!r} is unknown ({error}); give an address") from None
    # IPv4 first: `localhost` may name an IPv6 address on a machine that has none.
    family, kind, protocol, _, address = min(found, key=lambda entry: entry[0] != socket.AF_INET)
    if token is None and not ipaddress.ip_address(address[0]).is_loopback:
        raise InputError(
            f"other machines can reach {host}, so it needs a token; set TEXTMETRICS_TOKEN or "
            "give --token, or leave --host out"
        )
    listener = socket.socket(family, kind, protocol)
    try:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(address)
    except OSError as error:
        listener.close()
        raise InputError(
            f"cannot listen on {host}, port {port}: {error.strerror}; give another --host or --port"
        ) from None
    return listener
