"""ADEM (Lowe et al., 2017), on a public sentence encoder in place of its own dialogue encoder."""

from textmetrics.metrics.rated.adem import Adem
from textmetrics.training.job import Job
from textmetrics.training.trainers.bilinear import BilinearSettings, train_bilinear

RECIPES = {
    "small": BilinearSettings(balance_lengths=True),
    "paper": BilinearSettings(balance_lengths=True, turns=0),
}


def train(job: Job, settings: BilinearSettings) -> None:
    train_bilinear(job, settings, Adem.needs)
