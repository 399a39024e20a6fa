import base64
import http.client
import json
import signal
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

import textmetrics as tm
from benchmarks.serve.serving import served
from tests.serve.conftest import SPECS, TOKEN
from tests.support.samples import CANDIDATES, REFERENCES
from textmetrics.rewards import Client, Reward
from textmetrics.serve.server import Limits, Refusal, Routes
from textmetrics.serve.service import Service

BEARER = {"Authorization": f"Bearer {TOKEN}"}
ROW = {"candidates": ["a"], "references": ["a"]}


def ask(url, route, body=None, headers=BEARER):
    connection = http.client.HTTPConnection(url.removeprefix("http://"), timeout=60)
    data = json.dumps(body) if isinstance(body, dict) else body
    connection.request("GET" if body is None else "POST", route, data, headers)
    response = connection.getresponse()
    response.text = response.read().decode()
    connection.close()
    return response


def figures(url):
    families = text_string_to_metric_families(ask(url, "/metrics").text)
    return {(s.name, *s.labels.values()): s.value for f in families for s in f.samples}


def until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def toy_value(client, candidate, reference="a"):
    return client.score([candidate], references=[reference], metrics=["toy"])["toy"].values[0]


def test_scores_are_the_librarys(url, client):
    assert url.startswith("http://127.0.0.1:")
    references = [[own, "Another one."] for own in REFERENCES]
    found = client.score(np.array(CANDIDATES), references=references, corpus=True)
    assert list(found) == ["toy", "bleu", "overlap", "moverscore"]
    for name, local in tm.load(SPECS[1:]).score(CANDIDATES, references=references).items():
        assert found[name].values.tolist() == local.values.tolist()
        assert (found[name].corpus, found[name].signature) == (local.corpus, local.signature)
        np.testing.assert_equal((found[name].parts, found[name].flags), (local.parts, local.flags))
    assert len(client.score([], references=[])["bleu"]) == 0


def test_pairwise_is_the_librarys(client):
    found = client.pairwise(CANDIDATES[:3], REFERENCES[:2], metrics=["bleu", "moverscore"])
    assert list(found) == ["bleu", "moverscore"]
    for matrix, spec in zip(found.values(), (SPECS[1], SPECS[3]), strict=True):
        assert matrix.tolist() == tm.load(spec).pairwise(CANDIDATES[:3], REFERENCES[:2]).tolist()
    assert client.pairwise([], ["a"])["bleu"].shape == (0, 1)


def test_a_matrix_is_limited_by_its_pairs():
    routes = Routes(Service(tm.load(["chrf"]), {}), Limits(1, 100, 1), None)
    assert routes._count_pairs(100, 64) == 100
    with pytest.raises(Refusal, match="6500 pairs are over 6400"):
        routes._count_pairs(100, 65)


def test_openrlhfs_route(url):
    texts = [*CANDIDATES[:6], "\ud800", ""]
    body = {"query": [f"Q: {t}</s>" for t in texts], "prompts": ["Q: "] * 8, "labels": REFERENCES}
    # What aiohttp sends for http://any:TOKEN@host.
    basic = {"Authorization": "Basic " + base64.b64encode(f"any:{TOKEN}".encode()).decode()}
    found = json.loads(ask(url, "/get_reward", body, basic).text)
    expected = Reward(["bleu", "rouge1"], weights=[1, 2])(None, texts, reference=REFERENCES)
    assert found["rewards"] == expected
    assert found["scores"] == pytest.approx(np.array(expected) / 102)
    assert found["extra_logs"]["empty"] == [0] * 6 + [1, 1]
    assert Client(url.replace("//", f"//any:{TOKEN}@")).reward_func(*body.values()) == found


def test_the_token(url, client):
    for headers in ({}, {"Authorization": "Bearer no"}, {"Authorization": "Basic é!"}):
        routes = [(route, ROW) for route in ("/score", "/pairwise", "/reward", "/get_reward")]
        routes.append(("/metrics", None))
        assert [ask(url, *route, headers).status for route in routes] == [401] * 5
    with pytest.raises(PermissionError, match="token"):
        Client(url).score(["a"], references=["a"])
    assert Client(url).health() == {"status": "ok"}
    assert client.health()["reward"] == "bleu+overlap"


@pytest.mark.parametrize(
    ("route", "body", "status", "message"),
    [
        ("/score", ROW | {"metrics": ["chrf"]}, 400, "not served"),
        ("/score", ROW | {"metrics": ["bleu:lowercase=true"]}, 400, "not served"),
        ("/score", ROW | {"metrics": [{}]}, 400, "not served"),
        ("/score", ROW | {"encoder": "other"}, 400, "no field"),
        ("/score", ROW | {"corpus": "yes"}, 400, "true or false"),
        ("/score", ROW | {"candidates": [None]}, 400, "row 0"),
        ("/score", ROW | {"references": []}, 400, "1 candidates but 0"),
        ("/score", ROW | {"references": [[["a"]]]}, 400, "nested"),
        ("/score", {"candidates": "a"}, 400, "no list"),
        ("/score", b"[1]", 400, "one object"),
        ("/score", b"", 400, "not valid JSON"),
        ("/score", b"\xff\xfe\xfd", 400, "not valid JSON"),
        ("/score", b"[" * 15_000, 400, "not valid JSON"),
        ("/score", {"candidates": ["a"] * 9, "references": ["a"] * 9}, 413, "--max-rows"),
        ("/score", ROW | {"references": [["a"] * 600]}, 413, "--max-rows"),
        ("/score", ROW | {"candidates": ["a" * 20_000]}, 413, "--max-body-bytes"),
        ("/score", [b" " * 8000] * 3, 413, "--max-body-bytes"),
        ("/pairwise", {"candidates": ["a"]}, 400, 'no list "references"'),
        ("/pairwise", ROW | {"references": [["a"]]}, 400, "row 0"),
        ("/pairwise", ROW | {"sources": ["a"]}, 400, "unknown"),
        ("/reward", {"completions": ["a"]}, 400, "no column"),
        ("/reward", {"completions": ["a"], "labels": ["a"]}, 400, "unknown"),
        ("/reward", {"completions": ["a"], "references": ["a"], "openings": [1]}, 400, "row 0"),
        ("/get_reward", {"query": ["a"], "prompts": []}, 400, "1 queries but 0"),
        ("/get_reward", {"query": [1], "labels": ["a"]}, 400, "not text"),
        ("/get_reward", {"query": ["a"], "label": ["a"]}, 400, "unknown"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_refusals(url, route, body, status, message):
    response = ask(url, route, body)
    assert response.status == status
    assert message in json.loads(response.text)["error"]


def test_the_client_reports_a_body_that_is_far_too_large(client):
    with pytest.raises(tm.InputError, match="--max-body-bytes"):
        toy_value(client, "a" * 10_000_000)


def test_requests_share_a_batch_and_a_full_queue_says_503(url, client, tmp_path):
    before = figures(url)
    with ThreadPoolExecutor(9) as pool:
        try:
            held = pool.submit(toy_value, client, f"WAIT {tmp_path / 'gate'}")
            until(lambda: client.health()["queued_rows"] == 1)
            calls = [pool.submit(toy_value, client, "a" + " b" * count) for count in range(7)]
            until(lambda: client.health()["queued_rows"] == 8)
            refused = ask(url, "/score", ROW)
            assert (refused.status, refused.getheader("Retry-After")) == (503, "1")
            with pytest.raises(ConnectionError, match="queue is full"):
                toy_value(Client(url, token=TOKEN, timeout=0.5), "a")
        finally:
            (tmp_path / "gate").touch()
        assert [call.result() for call in calls] == [1 / (1 + count) for count in range(7)]
        assert held.result() == 0
    change = {key: value - before.get(key, 0) for key, value in figures(url).items()}
    assert change["textmetrics_batches_total",] == 2
    assert (
        change["textmetrics_rows_total",]
        == change["textmetrics_requests_total", "/score", "200"]
        == 8
    )
    refusals = change["textmetrics_requests_total", "/score", "503"]
    assert change["textmetrics_request_seconds_bucket", "+Inf", "/score"] == 8 + refusals


def test_merged_requests_keep_their_own_errors_and_their_own_idf(client, tmp_path):
    def fitted(rows):
        found = client.score(CANDIDATES[rows], references=REFERENCES[rows], metrics=["moverscore"])
        return found["moverscore"].values.tolist()

    with ThreadPoolExecutor(5) as pool:
        try:
            pool.submit(toy_value, client, f"WAIT {tmp_path / 'gate'}")
            until(lambda: client.health()["queued_rows"] == 1)
            good, bad = (pool.submit(toy_value, client, text) for text in ("a", "REFUSED"))
            halves = [pool.submit(fitted, rows) for rows in (slice(2), slice(2, 4))]
            until(lambda: client.health()["queued_rows"] == 7)
        finally:
            (tmp_path / "gate").touch()
    assert good.result() == 1
    assert "row 0: the toy refuses it" in str(bad.exception())
    assert [half.result() for half in halves] == [fitted(slice(2)), fitted(slice(2, 4))]


def test_the_client_waits_for_room_in_the_queue(client):
    with ThreadPoolExecutor(24) as pool:
        found = list(pool.map(lambda count: toy_value(client, "a" + " b" * count), range(96)))
    assert found == [1 / (1 + count) for count in range(96)]


def test_a_set_level_metric_with_columns_of_numbers():
    rng = np.random.default_rng(0)
    fields = {name: rng.normal(size=16).tolist() for name in tm.load("huse").needs}
    fields["references"] = REFERENCES * 2
    service = Service(tm.load(["huse"]), {})
    found = service.submit_score({"candidates": CANDIDATES * 2, **fields}).result(30)["huse"]
    local = tm.score("huse", CANDIDATES * 2, **fields)
    assert (found["values"], found["corpus"], found["parts"]) == (None, local.corpus, local.parts)
    assert "whole set" in service.why_no_reward


def test_sigterm_finishes_accepted_work(toy, tmp_path):
    def is_closed():
        try:
            client.health()
        except ConnectionError:
            return True

    with ThreadPoolExecutor(3) as pool, served("-m", "icsi", "-m", "toy") as (process, url):
        client = Client(url)
        with pytest.raises(tm.InputError, match=r"no reward.*bounds="):
            client.reward_func(["a"], [""], ["a"])
        with pytest.raises(tm.InputError, match=r"no reward.*bounds="):
            Reward(url)
        calls = [pool.submit(toy_value, client, "WAIT gate", r) for r in ("a", "gate", "WAIT gate")]
        until(lambda: client.health()["queued_rows"] == 3)
        process.send_signal(signal.SIGTERM)
        until(is_closed)
        assert process.poll() is None
        (tmp_path / "gate").touch()
        assert [call.result() for call in calls] == [0, 0.5, 1]
        assert process.wait(30) == 0


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["--host", "0.0.0.0"], "needs a token"),
        (["--host", "0.0.0.0", "--token", ""], "needs a token"),
        (["--token", "two words"], "header"),
        (["-m", "chrff"], "no metric"),
        (["--reward", "bleu"], "not served"),
        (["--reward", '{"bounds": [3]}'], "bounds"),
        (["--reward", "{bounds}"], "JSON"),
        (["--max-rows", "0"], "--max-rows"),
    ],
)
def test_a_wrong_start(cli, args, message):
    result = cli("serve", "-m", "chrf", "--port", 0, *args)
    assert result.status == 2
    assert message in result.err


def test_a_port_in_use_and_a_missing_extra(cli, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert (
            "another --host or --port"
            in cli("serve", "-m", "chrf", "--port", taken.getsockname()[1]).err
        )
    monkeypatch.setitem(sys.modules, "textmetrics.serve.server", None)
    assert "[serve]" in cli("serve", "-m", "chrf", "--port", 0).err


@pytest.mark.parametrize("address", ["127.0.0.1:8000", "ftp://127.0.0.1", "http://127.0.0.1:x"])
def test_the_client_checks_its_address(address):
    with pytest.raises(tm.InputError, match="not an address"):
        Client(address)
