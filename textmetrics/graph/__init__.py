"""A memory-mapped concept graph, dialogue graphs drawn from it, and attention over them."""

from textmetrics.graph.attention import hop_attention, hop_attention_weights
from textmetrics.graph.concepts import ConceptGraph
from textmetrics.graph.dialogue import DialogueGraphs, dialogue_graphs
from textmetrics.graph.vectors import NodeVectors

__all__ = [
    "ConceptGraph",
    "DialogueGraphs",
    "NodeVectors",
    "dialogue_graphs",
    "hop_attention",
    "hop_attention_weights",
]
