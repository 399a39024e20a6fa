"""Take a checkpoint's weights a part of the way back to those that its training started from.

    python -m benchmarks.training.blend START TRAINED OUT_FILE --share 0.7

This keeps most of what was learnt, and undoes much of what was forgotten.
"""

import argparse

import numpy as np

from textmetrics.embedders.checkpoint import Checkpoint


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("start", "trained", "out"):
        parser.add_argument(name)
    parser.add_argument("--share", type=float, required=True, help="of the trained weights")
    parser.add_argument("--doubt", type=float, help="FactCC: lower each claim's log-odds by this")
    args = parser.parse_args()
    start, trained = Checkpoint.load(args.start), Checkpoint.load(args.trained)
    arrays = dict(trained.arrays)
    for name, new in trained.arrays.items():
        # GRADE takes up only the text branch, and of the layer above it only the text's columns.
        if name.startswith(("encoder/", "head/")) and not name.startswith("head/graph."):
            old = start.arrays[name][..., : new.shape[-1]].astype(np.float32)
            arrays[name] = (old + args.share * (new - old)).astype(new.dtype)
    if args.doubt:
        arrays["head/classifier.output.bias"][trained.header["consistent"]] -= args.doubt
    Checkpoint(trained.header, arrays).save(args.out)


if __name__ == "__main__":
    main()
