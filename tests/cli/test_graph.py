import fcntl
import gzip
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from textmetrics.graph import ConceptGraph
from textmetrics.graph.conceptnet import fetch

EDGES = gzip.compress(
    "".join(
        f'/a/[{k}]\t/r/IsA\t/c/en/t{k}/n\t/c/en/t{k + 1}\t{{"weight": 1.0}}\n' for k in range(200)
    ).encode()
)
VECTORS = gzip.compress(b"2 2\nt0 1.0 0.0\nt1 0.0 1.0\n")


class Mirror(BaseHTTPRequestHandler):
    """Serves ``server.files``. Each entry of ``server.plan`` spoils one answer in turn."""

    def do_GET(self):
        server, asked = self.server, self.headers["Range"]
        server.asked.append(asked)
        data = server.files.get(self.path.lstrip("/"))
        step = server.plan.pop(0) if server.plan else None
        if data is None or step == "busy":
            return self.send_error(404 if data is None else 503)
        tag = f'"{len(data)}"'
        resumes = asked and server.ranges and self.headers["If-Range"] == tag
        start = int(asked[6:-1]) if resumes else 0
        self.send_response(416 if start == len(data) else 206 if resumes else 200)
        if resumes:
            span = "*" if start == len(data) else f"{start}-{len(data) - 1}"
            self.send_header("Content-Range", f"bytes {span}/{len(data)}")
        self.send_header("ETag", tag)
        self.send_header("Content-Length", str(len(data) - start))
        self.end_headers()
        self.wfile.write(data[start:][:step])

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TEXTMETRICS_CACHE", str(tmp_path / "cache"))
    # Whatever goes wrong, no test reaches the official servers.
    monkeypatch.setattr(fetch, "_OFFICIAL", "")
    monkeypatch.setattr(fetch, "_OFFICIAL_VECTORS", "")
    return tmp_path / "cache" / "conceptnet"


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(fetch, "RETRY_SECONDS", (0,))
    with HTTPServer(("127.0.0.1", 0), Mirror) as server:
        server.files = {fetch.ASSERTIONS: EDGES, fetch.ENGLISH_VECTORS: VECTORS}
        server.asked, server.plan, server.ranges = [], [], True
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def get(cli, server):
    mirror = f"http://127.0.0.1:{server.server_port}"
    return lambda *args: cli("graph", "fetch", "--mirror", mirror, *args)


def test_build(cli, tmp_path):
    (tmp_path / "edges").write_bytes(EDGES)
    (tmp_path / "vectors").write_bytes(VECTORS)
    result = cli(
        "graph", "build", tmp_path / "edges", "-o", tmp_path / "g", "--numberbatch",
        tmp_path / "vectors",
    )  # fmt: skip
    assert (result.status, result.out) == (0, "")
    assert "201 terms and 200 edges, with Numberbatch" in result.err
    assert ConceptGraph.open(tmp_path / "g").content_hash in result.err


def test_build_refuses_bad_input(cli, tmp_path):
    (tmp_path / "edges").write_text("IsA\ta\tb\nIsA\n")
    for args, message in [
        (["edges"], "line 2"),
        (["absent"], "there is no file"),
        (["edges", "--language", "EN"], "ConceptNet code"),
        (["edges", "-o", tmp_path / "edges"], "cannot make the folder"),
    ]:
        result = cli("graph", "build", tmp_path / args[0], *args[1:])
        assert result.status == 2
        assert message in result.err


def test_fetch_builds_the_default_graph_and_downloads_once(get, server):
    assert (get().status, get().status, len(server.asked)) == (0, 0, 2)
    graph = ConceptGraph.open()
    assert graph.hops(["t0"], ["t5"]).item() == 5
    assert graph.vectors_hash


@pytest.mark.parametrize("ranges", [True, False])
def test_fetch_goes_on_after_dropped_connections(get, server, cache, ranges):
    server.plan, server.ranges = [100, "busy", 200], ranges
    assert get("--no-numberbatch").status == 0
    assert server.asked == [None, "bytes=100-", "bytes=100-", f"bytes={300 if ranges else 200}-"]
    assert (cache / fetch.ASSERTIONS).read_bytes() == EDGES
    assert not list(cache.glob("*.part*"))


@pytest.mark.parametrize("meanwhile", ["nothing", "new file", "all bytes arrived"])
def test_a_later_run_resumes(get, server, cache, meanwhile):
    server.plan = [100, "busy", "busy"]
    result = get("--no-numberbatch")
    assert result.status == 1
    assert "again to resume" in result.err
    if meanwhile == "new file":
        server.files[fetch.ASSERTIONS] = gzip.compress(gzip.decompress(EDGES), 0)
    if meanwhile == "all bytes arrived":
        (cache / f"{fetch.ASSERTIONS}.part").write_bytes(EDGES)
    assert get("--no-numberbatch").status == 0
    assert len(server.asked) == 4
    assert server.asked[-1].startswith("bytes=")
    assert (cache / fetch.ASSERTIONS).read_bytes() == server.files[fetch.ASSERTIONS]


def test_a_damaged_download_is_refused_and_fetched_anew(get, server):
    server.files[fetch.ASSERTIONS] = EDGES[:-50]
    result = get()
    assert result.status == 2
    assert "cut short" in result.err
    server.files[fetch.ASSERTIONS] = EDGES
    assert (get().status, len(server.asked)) == (0, 3)


def test_a_missing_file_is_not_retried(get, server):
    server.files.clear()
    result = get()
    assert (result.status, len(server.asked)) == (1, 1)
    assert "404" in result.err


@pytest.mark.parametrize("mirror", ["", "127.0.0.1/files", "http://[127.0.0.1", "http://"])
def test_a_malformed_mirror_is_refused(cli, mirror):
    result = cli("graph", "fetch", "--mirror", mirror)
    assert result.status == 2
    assert "not a web address" in result.err


def test_two_fetches_do_not_write_one_file(get, server, cache):
    cache.mkdir(parents=True)
    with (cache / ".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert "another process" in get().err
    assert not server.asked
