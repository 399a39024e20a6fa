import os
import threading
from concurrent.futures import ThreadPoolExecutor
from time import sleep

import pytest

from tests.support.samples import CANDIDATES, REFERENCES
from textmetrics.rewards import Reward
from textmetrics.rewards.batcher import Batcher


class Work:
    """Doubles numbers, and holds its first batch until the gate opens."""

    def __init__(self):
        self.batches, self.started, self.gate = [], threading.Event(), threading.Event()

    def __call__(self, jobs):
        self.batches.append(jobs)
        self.started.set()
        assert self.gate.wait(30)
        if "interrupt" in jobs:
            raise KeyboardInterrupt
        return [job * 2.0 for job in jobs]


def test_a_lone_caller_works_in_its_own_thread():
    batcher = Batcher(lambda jobs: [threading.current_thread()])
    assert [batcher.run(job) for job in range(3)] == [threading.current_thread()] * 3


def test_calls_that_arrive_during_a_batch_are_the_next_batch():
    batcher = Batcher(work := Work())
    with ThreadPoolExecutor(9) as pool:
        calls = [pool.submit(batcher.run, 0)]
        work.started.wait()
        calls += [pool.submit(batcher.run, job) for job in range(1, 9)]
        while len(batcher._waiting) < 8:
            sleep(0.001)
        work.gate.set()
        assert [call.result() for call in calls] == list(range(0, 18, 2))
    assert list(map(sorted, work.batches)) == [[0], list(range(1, 9))]


def test_one_callers_failure_or_leaving_does_not_touch_the_others():
    batcher = Batcher(work := Work())
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(batcher.run, "interrupt")
        work.started.wait()
        good, bad, left, last = map(batcher.submit, [1, None, 2, 3])
        left.cancel()
        work.gate.set()
    assert isinstance(first.exception(), KeyboardInterrupt)
    assert isinstance(bad.exception(30), TypeError)
    assert [good.result(30), last.result(30), batcher.run(4)] == [2, 6, 8]
    assert not any(2 in batch for batch in work.batches)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_forked_during_a_batch_does_not_wait_for_it():
    parent, work = os.getpid(), Work()
    batcher = Batcher(lambda jobs: work(jobs) if os.getpid() == parent else jobs)
    held = batcher.submit(1)
    work.started.wait()
    if (child := os.fork()) == 0:
        try:
            os._exit(batcher.submit(7).result(10))
        finally:
            os._exit(1)
    work.gate.set()
    assert (os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), held.result()) == (7, 2)


def test_many_threads_get_their_own_rewards_from_fewer_batches(minilm):
    reward = Reward(minilm)
    pairs = [(text, reference) for text in CANDIDATES for reference in REFERENCES]
    texts, references = zip(*pairs, strict=True)
    expected = reward(None, texts, reference=references)
    with ThreadPoolExecutor(32) as pool:
        found = list(pool.map(lambda pair: reward.compute_score(None, *pair)["score"], pairs))
    assert found == pytest.approx(expected, abs=1e-5)
    assert reward.batcher.batches < len(pairs)


def test_a_server_that_is_down_is_not_asked_again_for_each_caller():
    work = Work()

    def unreachable(jobs):
        work(jobs)
        raise ConnectionError

    batcher = Batcher(unreachable)
    futures = [batcher.submit(job) for job in range(5)]
    work.gate.set()
    assert all(isinstance(future.exception(30), ConnectionError) for future in futures)
    assert work.batches == [[0], [1, 2, 3, 4]]
