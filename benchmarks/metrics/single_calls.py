"""One pair at a time, as verl and OpenRLHF call a reward: CPU time on one thread, on WMT17.

No text is scored twice by one side. The sides take turns, a tenth of the pairs at a time.
"""

import time
from collections import Counter

import numpy as np
from sacrebleu.metrics import BLEU, CHRF

import textmetrics as tm
from benchmarks.common import data_parser, hardware, markdown_table, read_set

FAST = "moverscore:preset=fast"


def alone(spec):
    metric = tm.load(spec, threads=1)
    return lambda pairs: [metric.score([c], references=[r]).values[0] for c, r in pairs]


def together(spec):
    metric = tm.load(spec, threads=1)
    return lambda pairs: (
        metric.score([c for c, _ in pairs], references=[r for _, r in pairs]).values
    )


def peer(metric):
    return lambda pairs: [metric.sentence_score(c, [r]).score for c, r in pairs]


def race(sides, pairs):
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
        np.testing.assert_allclose(*found, atol=1e-9)
    return [1e6 * seconds[side] / sum(map(len, parts)) for side in sides]


def main():
    rows = read_set(data_parser(__doc__).parse_args().data, "wmt17_da")
    texts = {row["references"][0]: row["candidate"] for row in rows}
    pairs = [(c, r) for r, c in texts.items() if (c + r).isascii()]
    races = {
        "`bleu`, and sacreBLEU": (alone("bleu"), peer(BLEU(effective_order=True))),
        "`chrf`, and sacreBLEU": (alone("chrf"), peer(CHRF())),
        "`fast` in a batch, and alone": (together(FAST), alone(FAST)),
    }
    table = []
    for name, sides in races.items():
        first, second = race(sides, pairs)
        table.append([name, f"{first:.0f} µs", f"{second:.0f} µs", f"{second / first:.1f}"])
    print(markdown_table(["", "First", "Second", "Ratio"], table))
    print(f"\n{len(pairs):,} pairs in ASCII; {hardware()}")


if __name__ == "__main__":
    main()
