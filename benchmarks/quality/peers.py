"""Other packages' metrics, as baselines."""

from importlib.metadata import version

import numpy as np

from textmetrics.contract.metric import Metric
from textmetrics.contract.scores import Measured


class RougeRecall(Metric):
    """ROUGE-1 recall from the rouge-score package, stemmed, as the mean over references."""

    kind = "rouge-score"
    range = (0.0, 1.0)

    def configure(self, options):
        from rouge_score.rouge_scorer import RougeScorer

        self._scorer = RougeScorer(["rouge1"], use_stemmer=True)

    @property
    def signature(self):
        return f"rouge-score {version('rouge-score')}: rouge1 recall, stemmed, mean of references"

    def measure(self, rows):
        recalls = [
            np.mean([self._scorer.score(text, candidate)["rouge1"].recall for text in references])
            for candidate, references in zip(
                rows.candidates, rows.fields["references"], strict=True
            )
        ]
        return Measured(np.array(recalls))
