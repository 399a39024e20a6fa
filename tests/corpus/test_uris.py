"""Inputs and outputs at URIs, in fsspec's memory and on a web server. test_cluster.py has S3."""

import gzip
import json
import pickle
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import fsspec
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from fsspec.implementations.memory import MemoryFile

from tests.corpus.test_resume import result
from textmetrics.io.inputs import Inputs
from textmetrics.io.stores import Uri, locate

pytestmark = pytest.mark.usefixtures("toy")


@pytest.fixture
def memory(write_corpus, monkeypatch):
    """Holds in/0.jsonl, in/1.jsonl.gz and in/2.parquet, each with the rows of in.jsonl."""
    monkeypatch.setenv("TEXTMETRICS_CACHE", "cache")
    pq.write_table(pa.Table.from_pylist(write_corpus(9)), "in.parquet")
    store, lines = fsspec.filesystem("memory"), Path("in.jsonl").read_bytes()
    store.pipe({"b/in/0.jsonl": lines, "b/in/1.jsonl.gz": gzip.compress(lines)})
    store.put_file("in.parquet", "b/in/2.parquet")
    store.pipe("b/in/_SUCCESS", b"")
    yield store
    store.rm("b", recursive=True)


@pytest.mark.parametrize(
    ("pattern", "files"),
    [("in", 3), ("in/", 3), ("in/?.jsonl*", 2), ("**/*.parquet", 1), ("in/1.jsonl.gz", 1)],
)
def test_names_globs_and_folders(memory, pattern, files):
    found = Inputs([f"memory://b/{pattern}"]).read().records
    assert found == Inputs(["in.jsonl"] * files).read().records


def test_an_output_file_and_an_output_folder(cli, memory):
    score = ["score", "memory://b/in", "-m", "toy", "--output-format", "csv", "--resume", "-o"]
    for output in ("o.csv", "memory://b/o.csv", "memory://b/out/"):
        assert cli(*score, output).status == 0
    manifest = json.loads(memory.cat("b/o.csv.manifest.json"))
    assert (memory.cat("b/o.csv"), manifest) == result("o.csv")
    assert memory.cat("b/out/2.csv").decode() == cli("score", "in.jsonl", *score[2:6]).out
    assert list(Path("cache/runs").iterdir()) == []
    assert "finished already" in cli(*score, "memory://b/o.csv").err
    # This store keeps no ETag, so only the content tells.
    memory.pipe("b/in/0.jsonl", memory.cat("b/in/0.jsonl").replace(b"cat", b"cow"))
    assert "0.jsonl has changed" in cli(*score, "memory://b/o.csv").err
    assert "2 of 3 shards" in cli(*score, "memory://b/out/").err


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("score memory://b/none.jsonl", "there is no file memory://b/none.jsonl"),
        ("score nosuch://me:hunter2@host/a.jsonl", "cannot read nosuch://host/a.jsonl"),
        ("score simplecache::memory://b/in/0.jsonl", "chained URIs"),
        ("score memory://b/in -o memory://b/in/2.parquet --overwrite", "is an input"),
        ("score memory://b/in -o memory://b/ --overwrite", "holds the input"),
        ("score in.jsonl -o memory://b/in/2.parquet --resume", "2.parquet exists"),
        ("score in.jsonl -o memory://b/out", "or with / for a folder"),
        ("idf fit in.jsonl -o memory://me:hunter2@b/table", "only `score` writes to a URI"),
    ],
)
def test_refusals(cli, memory, line, cause):
    refused = cli(*line.split(), "-m", "toy")
    assert (refused.status, cause in refused.err, "hunter2" in refused.err) == (2, True, False)


@pytest.mark.parametrize("name", ["1.jsonl.gz", "2.parquet"])
def test_a_lost_connection_is_not_called_a_damaged_file(cli, memory, monkeypatch, name):
    def read(file, size, reads=[]):  # noqa: B006
        reads.append(size)
        if len(reads) > (2 if name == "2.parquet" else 1):
            raise ConnectionResetError("reset by peer")
        return super(MemoryFile, file).read(size)

    monkeypatch.setattr(MemoryFile, "read", read, raising=False)
    said = cli("score", f"memory://b/in/{name}", "-m", "toy").err
    assert said.startswith(f"error: cannot read memory://b/in/{name}: reset by peer")


@pytest.mark.parametrize(
    ("full", "shown"),
    [
        ("sftp://me:p@ss@host:22/a.csv", "sftp://host:22/a.csv"),
        ("s3://KEY:se/cr+et@bucket/a.csv", "s3://bucket/a.csv"),
        ("https://token@host/a.csv", "https://host/a.csv"),
        ("https://host:8443/v@2/a.csv?X-Amz-Signature=1&b=2", "https://host:8443/v@2/a.csv"),
        ("https://host/a.csv?token", "https://host/a.csv"),
        ("ftp://me:pa?s=s@host/a.csv", "ftp://..."),
        ("az://box/a.csv?sv=1&sig=2", "az://box/a.csv"),
        ("s3://bucket/part-?/lang=de/a@b.csv", "s3://bucket/part-?/lang=de/a@b.csv"),
    ],
)
def test_a_uri_shows_no_secret_and_keeps_it(full, shown):
    uri = pickle.loads(pickle.dumps(Uri(full)))
    assert (uri, uri.full) == (shown, full)


def test_local_names_with_colons(cli, write_corpus, tmp_path):
    write_corpus(3, name="s3:in.jsonl")
    assert cli("score", "s3:in.jsonl", "-m", "toy", "-o", "run:1.parquet").status == 0
    assert cli("score", f"file://{tmp_path}/s3:*", "-m", "toy", "-o", "run:2/").status == 0
    assert Path("run:2/s3:in.parquet").read_bytes() == Path("run:1.parquet").read_bytes()
    assert not isinstance(locate("a/b://c"), Uri)


class Signed(SimpleHTTPRequestHandler):
    def send_head(self):
        return super().send_head() if self.path.endswith("?sig=hunter2") else self.send_error(403)

    def log_message(self, *_):
        pass


def test_a_signed_address_works_and_is_written_nowhere(cli, write_corpus):
    write_corpus(9, {4: None})
    with ThreadingHTTPServer(("127.0.0.1", 0), Signed) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        name = f"http://127.0.0.1:{server.server_port}/in.jsonl"
        score = ["score", f"{name}?sig=hunter2", "-m", "toy", "--on-error", "skip", "-o"]
        runs = [cli(*score, "out/o.csv" if Path("out").exists() else "out/") for _ in range(2)]
        runs += [cli("score", f"{name}?sig=hunter22", "-m", "toy"), cli(*score, f"{name}.csv")]
        server.shutdown()
    assert [run.status for run in runs] == [0, 0, 2, 2]
    assert f"{name}, line 5" in Path("out/o.csv").read_text()
    written = [path.read_bytes() for path in Path("out").rglob("*") if path.is_file()]
    assert not any(b"hunter2" in text for text in [*written, *(r.err.encode() for r in runs)])
