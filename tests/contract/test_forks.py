"""A child that is forked while other threads score, or load, can score too."""

import pickle
import subprocess
import sys

import pytest

import textmetrics as tm
from textmetrics.contract import registry

SCRIPT = """
import itertools, os, pickle, signal, sys, threading, warnings
import textmetrics as tm

warnings.simplefilter("ignore")
forks, loaded = int(sys.argv[1]), pickle.loads(sys.stdin.buffer.read())
counter, done = itertools.count(), False

def call(metric):
    n = next(counter)
    texts = [f"Anna saw {n} ferries in Oslo. Fog number {n + k} came." for k in range(2)]
    if not isinstance(metric, tm.Metric):
        return metric(completions=texts, reference=texts[::-1])
    fields = dict.fromkeys(metric.usual_fields, [[text, text + " Yes."] for text in texts[::-1]])
    metric.score(texts, **fields)

def work(start):
    for metric in itertools.islice(itertools.cycle(loaded), start, None):
        if done:
            return
        call(metric)

threads = [threading.Thread(target=work, args=(start,)) for start in range(3)]
[thread.start() for thread in threads]
failed = []
for metric in itertools.islice(itertools.cycle(loaded), forks):
    if (child := os.fork()) == 0:
        signal.alarm(120)
        call(metric)
        os._exit(0)
    if os.waitpid(child, 0)[1]:
        failed.append(metric)
        break
done = True
[thread.join() for thread in threads]
sys.exit(repr(failed) if failed else 0)
"""


def fork_under_load(forks, loaded):
    subprocess.run(
        [sys.executable, "-c", SCRIPT, str(forks)], input=pickle.dumps(loaded), check=True
    )


def test_forks_during_the_first_calls():
    loaded = [*map(tm.load, ["theta_i", "input_similarity", "meteor"]), tm.rewards.Reward("chrf")]
    fork_under_load(40, loaded)


@pytest.mark.full
def test_500_forks_over_every_metric(small_options):
    metrics = [tm.load(kind, **small_options(kind)) for kind in registry._BUILT_IN]
    reward = tm.rewards.Reward("moverscore:preset=fast")
    fork_under_load(500, [*(metric for metric in metrics if not metric.set_level), reward])
