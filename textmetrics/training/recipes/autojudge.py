"""AutoJudge (Deriu and Cieliebak, 2019): ADEM without its reference term."""

from textmetrics.metrics.rated.autojudge import AutoJudge
from textmetrics.training.job import Job
from textmetrics.training.trainers.bilinear import BilinearSettings, train_bilinear

RECIPES = {"small": BilinearSettings(), "paper": BilinearSettings(turns=0)}


def train(job: Job, settings: BilinearSettings) -> None:
    train_bilinear(job, settings, AutoJudge.needs)
