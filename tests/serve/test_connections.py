import re
import resource
import socket
from contextlib import ExitStack
from pathlib import Path

import pytest

from benchmarks.serve.serving import served
from textmetrics.rewards import Client


def connect(url, stack):
    host, port = url.removeprefix("http://").split(":")
    return stack.enter_context(socket.create_connection((host, int(port)), timeout=60))


def test_idle_connections_neither_starve_the_server_nor_fill_its_log():
    with served("-m", "chrf") as (server, url), ExitStack() as stack:
        resource.prlimit(server.pid, resource.RLIMIT_NOFILE, (128, 128))
        idle = [connect(url, stack) for _ in range(300)]
        for each in idle[-40:]:
            each.sendall(b"POST /score HTTP/1.1\r\nHost:")
        for _ in range(200):
            with ExitStack() as rude:
                connect(url, rude).sendall(b"no request\r\n\r\n")
        assert Client(url).score(["a"], references=["a"])["chrf"].values == 100
        for each in (idle[-1], connect(url, stack)):
            with pytest.raises((ConnectionError, EOFError)):
                raise EOFError if each.recv(1) == b"" else AssertionError
        server.terminate()
        assert len(server.stderr.read().splitlines()) < 50


@pytest.mark.full
def test_a_row_with_50000_references_takes_little_memory():
    references = [
        f"The ferry number {n} was late " + "because of the fog " * 6 for n in range(50_000)
    ]
    with served("-m", "moverscore:preset=fast") as (server, url):
        assert Client(url).score(["It was late."], references=[references])["moverscore"].values > 0
        status = Path(f"/proc/{server.pid}/status").read_text()
        assert int(re.search(r"VmHWM:\s*(\d+)", status)[1]) < 500 * 1024
