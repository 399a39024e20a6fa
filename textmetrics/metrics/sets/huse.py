"""HUSE (Hashimoto et al., 2019): can ratings and probabilities tell a model from people?"""

from __future__ import annotations

import numpy as np

from textmetrics.contract.rows import Rows
from textmetrics.contract.set_metric import Flags, SetFigures, SetMetric
from textmetrics.core.arrays import Doubles
from textmetrics.core.errors import InputError, RowError
from textmetrics.core.options import Options

# Distances, in standard deviations, that differ by rounding alone are ties.
_TIE = 1e-9


def neighbor_error(features: Doubles, neighbors: int) -> float:
    """The leave-one-out error on [model or human, texts, features].

    Every text as near as the last neighbour votes too, and a tied vote goes to "human".
    """
    from scipy.spatial import KDTree

    points = features.reshape(-1, features.shape[-1])
    spread = points.std(axis=0)
    varies = spread > 1e-12 * np.abs(points).max(axis=0)
    points = np.divide(points - points.mean(axis=0), spread, np.zeros_like(points), where=varies)
    # Ratings repeat, and equal points share one answer.
    distinct, place = np.unique(points, axis=0, return_inverse=True)
    reach = KDTree(points).query(distinct, [neighbors + 1])[0][:, 0] + _TIE
    models, humans = (
        KDTree(side).query_ball_point(distinct, reach, return_length=True)[place.reshape(2, -1)]
        for side in np.split(points, 2)
    )
    return float(np.mean([humans[0] >= models[0] - 1, humans[1] - 1 < models[1]]))


class Huse(SetMetric):
    """Twice the error of telling model from human texts by rating and log-probability."""

    kind = "huse"
    needs = (
        "references",
        "candidate_ratings",
        "reference_ratings",
        "candidate_logprobs",
        "reference_logprobs",
    )
    optional = ("candidate_lengths", "reference_lengths")
    range = (0.0, 2.0)
    parts = ("quality", "diversity")
    most_rows = 200_000

    def configure(self, options: Options) -> None:
        self._neighbors = options.integer("neighbors", 16, 1, 1000)
        self.least_rows = self._neighbors // 2 + 1

    def _gather(self, rows: Rows) -> tuple[Doubles, Flags]:
        for row, texts in enumerate(rows.fields["references"]):
            if len(texts) > 1:
                raise RowError(
                    row,
                    f"{self.name} needs as many human as model texts, and there are {len(texts)} "
                    "references; give the one that was rated",
                )
        given = [field for field in self.optional if field in rows.numbers]
        if len(given) == 1:
            raise InputError(f"{self.name} has only {given[0]}; give both sides' lengths, or none")
        sides = {
            "candidate": rows.candidates,
            "reference": [texts[0] for texts in rows.fields["references"]],
        }
        columns, empty = [], np.zeros(len(rows), bool)
        for side, column in sides.items():
            words = np.array([len(text.split()) for text in column], np.float64)
            lengths = rows.numbers.get(f"{side}_lengths", words)
            if (lengths < 0).any():
                raise RowError(
                    int((lengths < 0).argmax()),
                    f"an entry of {side}_lengths is negative; give the number of tokens",
                )
            per_token = rows.numbers[f"{side}_logprobs"] / np.maximum(lengths, 1)
            columns += [rows.numbers[f"{side}_ratings"], per_token]
            empty |= words == 0
        return np.column_stack(columns), {"empty": empty}

    def _figures(self, totals: Doubles) -> SetFigures:
        features = np.stack(np.hsplit(totals, 2))
        huse = 2 * neighbor_error(features, self._neighbors)
        quality = 2 * neighbor_error(features[..., :1], self._neighbors)
        return SetFigures(huse, {"quality": quality, "diversity": 1 + huse - quality})
