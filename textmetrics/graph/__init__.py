"""A memory-mapped concept graph, dialogue graphs drawn from it, and attention over them."""

from textmetrics.graph.attention.operation import hop_attention, hop_attention_weights
from textmetrics.graph.conceptnet.concepts import ConceptGraph
from textmetrics.graph.conceptnet.vectors import NodeVectors
from textmetrics.graph.dialogue import DialogueGraphs, dialogue_graphs

__all__ = [
    "ConceptGraph",
    "DialogueGraphs",
    "NodeVectors",
    "dialogue_graphs",
    "hop_attention",
    "hop_attention_weights",
]
