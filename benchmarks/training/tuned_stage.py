"""One stage of the tuned MoverScore's training: ratings and token vectors at once.

    python -m benchmarks.training.tuned_stage FOLDER --stage 3 --start FILE --set steps=5000

FOLDER has what `tuned_data` and `tuned_vectors` wrote, and gets the stage's checkpoint. A stopped
run goes on. Under `torchrun`, each process takes its own examples and they average their weights,
which is faster than threads are.
"""

import argparse
import json
import logging
import os
from pathlib import Path

import numpy as np
import torch
from torch import distributed
from torch.nn import functional

from benchmarks.training.tuned_vectors import SAMPLE, least_squares
from textmetrics.core.ragged import Ragged, offsets_of
from textmetrics.embedders.checkpoint import Checkpoint
from textmetrics.io.rated import RatedRows
from textmetrics.nn.plan_head import SENSES
from textmetrics.training.job import Job
from textmetrics.training.recipes.moverscore import RECIPES, example_sets
from textmetrics.training.trainers.plan_model import PlanTrainer

HELD, AVERAGE_EVERY = 256, 10


class TaughtTrainer(PlanTrainer):
    def __init__(self, job, backbone, groups, args):
        super().__init__(job, backbone, groups)
        texts = json.loads((args.folder / "texts.json").read_text("utf-8"))
        self._shown = self._tokenizer.tokenize(texts, 512)[0]
        vectors = np.load(args.folder / "vectors.npy")
        self._aims = Ragged(vectors, offsets_of(self._shown.lengths - 2))
        self._args, self._steps = args, 0

    def _features(self, texts):
        part = self._shown.take(texts)
        states = self._backbone(part, np.flatnonzero(~self._tokenizer.is_frame(part)))
        aims = torch.tensor(self._aims.take(texts).values).float()
        return self.head.features.standard(states), aims

    @torch.no_grad()
    def fit_senses(self):
        features, aims = self._features(np.arange(SAMPLE // 2))
        # Long vectors, so that a step of the optimiser turns them only a little.
        project = self.head.project
        project.weight[SENSES], project.bias[SENSES] = least_squares(features, 20 * aims)

    def sense_loss(self, texts):
        (features, aims), project = self._features(texts), self.head.project
        senses = functional.linear(features, project.weight[SENSES], project.bias[SENSES])
        return 1 - functional.cosine_similarity(senses, aims).mean()

    @torch.no_grad()
    def _average(self):
        for weight in (*self.head.parameters(), *self._backbone.parameters()):
            distributed.all_reduce(weight.div_(distributed.get_world_size()))

    def loss(self, groups):
        if not self.head.training:
            return super().loss(groups) + self._args.weight * self.sense_loss(np.arange(HELD))
        self._steps += 1
        if distributed.is_initialized() and self._steps % AVERAGE_EVERY == 0:
            self._average()
        texts = torch.randint(HELD, len(self._shown), (self._args.texts,)).numpy()
        return super().loss(groups) + self._args.weight * self.sense_loss(texts)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--stage", type=int, required=True)
    parser.add_argument("--start", required=True, help="a checkpoint")
    parser.add_argument("--fit-senses", action="store_true", help="if the start never learnt any")
    parser.add_argument("--texts", type=int, default=16, help="with vectors, in each step")
    parser.add_argument("--weight", type=float, default=10, help="of the vectors' loss")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    args = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("textmetrics").setLevel(logging.INFO)
    if "RANK" in os.environ:
        distributed.init_process_group("gloo")
    worker, name = int(os.environ.get("RANK", 0)), f"stage{args.stage}"
    changes = dict(own.split("=", 1) for own in args.set) | {"start": args.start}
    settings = RECIPES["small"].changed("moverscore", changes | {"seed": 10 * args.stage + worker})
    rows = (RatedRows.of(args.folder / f"{own}.jsonl") for own in (name, "valid"))
    job = Job(settings, *rows, args.folder / f"{name}-{worker}-", "cpu", torch.get_num_threads())
    job.header |= {"metric": "moverscore", "recipe": "small"}
    backbone, (taught, held) = job.backbone(settings), example_sets(job, settings)
    trainer = TaughtTrainer(job, backbone, taught + held, args)
    job.start_from(args.start, trainer.head, backbone)
    if args.fit_senses:
        trainer.fit_senses()
    trainer.fit(len(taught))
    if not worker:
        Checkpoint(job.header, job.arrays).save(args.folder / f"{name}.safetensors")


if __name__ == "__main__":
    main()
