import asyncio
import http.server
import json
import pickle
import threading

import pytest

import textmetrics as tm
from tests.support.samples import CANDIDATES, REFERENCES
from textmetrics.rewards import AsyncReward, Client, Reward

CHAT = [{"role": "user", "content": "Why was the ferry late?"}]


@pytest.fixture
def local():
    return Reward(["bleu", "rouge1:name=overlap"], weights=[1, 2])


@pytest.fixture
def remote(client, url):
    return Reward(url, token=client._token, reference_column="gold")


def in_trl(reward, prompts, completions, **columns):
    logs = {}
    return reward(prompts, completions, log_metric=logs.__setitem__, **columns), logs


def test_a_server_is_its_reward_in_every_call_shape(remote, local):
    remote = pickle.loads(pickle.dumps(remote))
    assert (remote.__name__, remote.range) == (local.__name__, local.range)
    chat = [{"role": "assistant", "content": f"<answer>{CANDIDATES[0]}</answer>"}]
    texts = [chat, CANDIDATES[0], CHAT[0]["content"], "\ud800", "late"]
    prompts, gold = [CHAT, "Why? <think>", CHAT, CHAT, None], [*[REFERENCES[:2]] * 4, None]
    found, logs = in_trl(remote, prompts, texts, gold=gold)
    assert (found, logs) == in_trl(local, prompts, texts, reference=gold)
    assert found[0] > found[1] == 0 and found[-1] is None
    assert remote(completions=[], gold=[]) == []
    verl = "", CANDIDATES[0], REFERENCES[0], {"gold": REFERENCES[0]}
    assert remote.compute_score(*verl) == local.compute_score(*verl)


def test_a_batch_is_split_by_rows_and_by_bytes(url, client, local):
    texts, references = [text + " " * 4000 for text in CANDIDATES] * 3, REFERENCES * 3
    call = AsyncReward(url, token=client._token)(None, texts, reference=references)
    assert asyncio.run(call) == local(None, texts, reference=references)


def test_what_the_caller_knows_of_the_template_reaches_the_server(url, client):
    reward = Reward(url, token=client._token, reasoning_opened=True)
    cut, ended = reward([CHAT] * 2, ["Fog.", "Hm.</think>Fog."], reference=["Fog."] * 2)
    assert cut == 0 < ended


def test_what_a_remote_reward_refuses(url, remote):
    with pytest.raises(PermissionError, match="token="):
        Reward(url)
    for options in ({"guards": False}, {"rescale": True}, {"dtype": "int8"}):
        with pytest.raises(tm.InputError, match="set by its --reward"):
            Reward(url, **options)
    with pytest.raises(tm.InputError, match="term of a sum"):
        Reward([url, "chrf"])
    with pytest.raises(tm.InputError, match="no credit"):
        remote.credit(None, ["a"], gold=["a"])
    with pytest.raises(tm.InputError, match="--max-body-bytes"):
        remote(None, ["a" * 30_000], gold=["a"])


@pytest.fixture
def flaky(client):
    """Passes requests on to the server, after dropping as many as ``drops`` says."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if proxy.drops:
                proxy.drops -= 1
                return
            self.send_response(200)
            self.end_headers()
            answer = client.request(self.path, json.loads(body) if body else None)
            self.wfile.write(json.dumps(answer).encode())

        do_POST = do_GET

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as proxy:
        proxy.drops, proxy.url = 0, f"http://127.0.0.1:{proxy.server_port}"
        threading.Thread(target=proxy.serve_forever, args=(0.01,)).start()
        yield proxy
        proxy.shutdown()


def test_a_dropped_connection_is_tried_again(flaky, local):
    reward, flaky.drops = Reward(flaky.url), 5
    assert reward(None, ["a b"], reference=["a"]) == local(None, ["a b"], reference=["a"])
    flaky.drops = 3
    assert Client(flaky.url).health()["status"] == "ok"
    flaky.drops = 4
    with pytest.raises(ConnectionError, match="no answer"):
        Client(flaky.url).health()


def test_a_reward_gives_up_after_its_timeout(flaky):
    reward, flaky.drops = Reward(flaky.url, timeout=1), 10**6
    with pytest.raises(ConnectionError, match="no answer"):
        reward(None, ["a"], reference=["a"])
