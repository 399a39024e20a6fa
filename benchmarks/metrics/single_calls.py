"""One pair at a time, as verl and OpenRLHF call a reward: CPU time on one thread, on WMT17.

No text is scored twice by one side. The sides take turns, a tenth of the pairs at a time. The
calls from many threads run on one core.
"""

import os
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from sacrebleu.metrics import BLEU, CHRF

import textmetrics as tm
from benchmarks.common import data_parser, hardware, markdown_table, read_set
from textmetrics.rewards import Reward

FAST = "moverscore:preset=fast"


def alone(spec):
    metric = tm.load(spec, threads=1)
    return lambda pairs: [metric.score([c], references=[r]).values[0] for c, r in pairs]


def together(spec):
    metric = tm.load(spec, threads=1)
    return lambda pairs: (
        metric.score([c for c, _ in pairs], references=[r for _, r in pairs]).values
    )


def rewarded(spec):
    reward = Reward(spec, threads=1)
    return lambda pairs: reward(completions=[c for c, _ in pairs], reference=[r for _, r in pairs])


def from_threads(spec, pool):
    """Single calls of one reward, which merges those that wait."""
    reward = Reward(spec, threads=1)
    return lambda pairs: list(pool.map(lambda p: reward.compute_score(None, *p)["score"], pairs))


def peer(metric):
    return lambda pairs: [metric.sentence_score(c, [r]).score for c, r in pairs]


def race(sides, pairs, share_equal):
    """The microseconds of each side for a pair."""
    warm, *parts = (pairs[start::11] for start in range(11))
    seconds = Counter()
    for side in sides:
        side(warm)
    for part in parts:
        found = []
        for side in sides:
            start = time.process_time()
            found.append(side(part))
            seconds[side] += time.process_time() - start
        # A reward's guards and cleaning touch a few rows.
        assert np.isclose(*found, rtol=0, atol=1e-9).mean() >= share_equal
    return [1e6 * seconds[side] / sum(map(len, parts)) for side in sides]


def main():
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    rows = read_set(data_parser(__doc__).parse_args().data, "wmt17_da")
    texts = {row["references"][0]: row["candidate"] for row in rows}
    pairs = [(c, r) for r, c in texts.items() if (c + r).isascii()]
    races = {
        "`bleu`, and sacreBLEU": (alone("bleu"), peer(BLEU(effective_order=True))),
        "`chrf`, and sacreBLEU": (alone("chrf"), peer(CHRF())),
        "`fast` in a batch, and alone": (together(FAST), alone(FAST)),
        "`fast`, and its reward": (together(FAST), rewarded(FAST)),
        "That reward in a batch, and from 32 threads": (
            rewarded(FAST),
            from_threads(FAST, ThreadPoolExecutor(32)),
        ),
    }
    table = []
    for name, sides in races.items():
        first, second = race(sides, pairs, 0.95 if "its reward" in name else 1)
        table.append([name, f"{first:.0f} µs", f"{second:.0f} µs", f"{second / first:.1f}"])
    print(markdown_table(["", "First", "Second", "Ratio"], table))
    print(f"\n{len(pairs):,} pairs in ASCII; {hardware()}")


if __name__ == "__main__":
    main()
