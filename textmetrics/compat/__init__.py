"""Other libraries' call shapes, so that switching is one import.

The submodules are named after what they stand in for: ``bert_score``, ``moverscore``,
``moverscore_v2``, ``evaluate`` and ``torchmetrics``.
"""

from textmetrics.compat import bert_score, evaluate, moverscore, moverscore_v2
from textmetrics.compat.bert_score import BERTScorer, score
from textmetrics.compat.moverscore import get_idf_dict, word_mover_score

__all__ = [
    "BERTScorer",
    "bert_score",
    "evaluate",
    "get_idf_dict",
    "moverscore",
    "moverscore_v2",
    "score",
    "word_mover_score",
]
