"""AutoJudge (Deriu and Cieliebak, 2019): ADEM without its reference term."""

from textmetrics.metrics.autojudge import AutoJudge
from textmetrics.training.bilinear import BilinearSettings, train_bilinear
from textmetrics.training.job import Job

RECIPES = {"small": BilinearSettings(), "paper": BilinearSettings(turns=0)}


def train(job: Job, settings: BilinearSettings) -> None:
    train_bilinear(job, settings, AutoJudge.needs)
