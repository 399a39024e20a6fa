"""GRADE's network above the encoder (Huang et al., 2020)."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import elu

from textmetrics.core.arrays import Floats
from textmetrics.encoders.source import Model
from textmetrics.graph.dialogue import DialogueGraphs
from textmetrics.nn.classifier import Classifier
from textmetrics.nn.hop_attention import HopAttention

_NEXT_SENTENCE = "cls.seq_relationship.weight"
# About what a logistic regression on held-out dialogues gives it beside the text's logit.
_GRAPH_SHARE = 0.05


class GraphBranch(nn.Module):
    """From node vectors and their k-hop means to one vector per dialogue."""

    def __init__(self, width: int, settings: Mapping[str, Any], threads: int | None) -> None:
        super().__init__()
        heads, inner = settings["heads"], settings["heads"] * settings["head_width"]
        self.neighbors = nn.Linear(settings["hops"] * width, width) if settings["hops"] else None
        widths = [width] + [inner] * (settings["graph_layers"] - 1)
        self.attention = nn.ModuleList(
            HopAttention(w, heads, inner // heads, threads=threads) for w in widths
        )
        self.own = nn.ModuleList(nn.Linear(w, inner, bias=False) for w in widths)
        self.output = nn.Linear(inner, settings["hidden"])

    def forward(
        self, features: Floats, graphs: DialogueGraphs, shares: list[Tensor] | None = None
    ) -> Tensor:
        """``features`` is [nodes, 1 + hops, width]. ``shares`` gains each layer's attention."""
        device = self.output.weight.device
        x = torch.from_numpy(features).to(device)
        h = x[:, 0] if self.neighbors is None else x[:, 0] + self.neighbors(x[:, 1:].flatten(1))
        links = graphs.indptr, graphs.indices, graphs.weights
        for attention, own in zip(self.attention, self.own, strict=True):
            if shares is not None:
                shares.append(attention.attention(h, *links))  # type: ignore[operator]
            h = elu(own(h) + attention(h, *links))
        lengths = torch.from_numpy(graphs.nodes.lengths).to(device)
        owner = torch.from_numpy(np.repeat(np.arange(len(graphs)), graphs.nodes.lengths))
        sums = h.new_zeros(len(graphs), h.shape[1]).index_add(0, owner.to(device), h)
        return elu(self.output(sums / lengths.clamp(min=1)[:, None]))


class GradeHead(nn.Module):
    """The logit of coherence, from the encoder's first token and the dialogue graph."""

    def __init__(
        self,
        model: Model,
        width: int,
        node_width: int,
        settings: Mapping[str, Any],
        threads: int | None,
    ) -> None:
        super().__init__()
        hidden = settings["hidden"]
        self.text = Classifier(model, width, hidden, settings["dropout"])
        self.graph = (
            GraphBranch(node_width, settings, threads) if settings["graph_branch"] else None
        )
        self.score = nn.Sequential(
            nn.Linear(hidden * (2 if self.graph else 1), hidden),
            nn.ELU(),
            nn.Linear(hidden, max(2, hidden // 4)),
            nn.ELU(),
            nn.Linear(max(2, hidden // 4), 1),
        )

    @torch.no_grad()
    def start_from(self, model: Model) -> None:
        """Start at the model's own next-sentence logit, if it has one.

        Two units carry it through each layer with opposite signs, since an ELU flattens one side.
        """
        self.text.start_from(model)
        tensors = model.tensors()
        if _NEXT_SENTENCE not in tensors or self.text.output.out_features < 2:
            return
        follows, does_not = torch.tensor(tensors[_NEXT_SENTENCE]())
        signs = torch.tensor([1.0, -1.0])
        # The logit runs to about 12, where a sigmoid would pass no gradient.
        self.text.output.weight[:2] = signs[:, None] * (follows - does_not) / 12
        for layer in (each for each in self.score if isinstance(each, nn.Linear)):
            layer.weight[:2] *= 0.1
            layer.weight[:2, :2] = 0.6 * torch.outer(signs, signs)[: layer.out_features]

    @torch.no_grad()
    def add_graph_logit(self, direction: Tensor) -> None:
        """Let the two units of :meth:`start_from` carry ``direction @ graph vector`` too."""
        first: Any = self.score[0]
        for row, sign in zip(first.weight, (1, -1), strict=False):
            row[-len(direction) :] = sign * _GRAPH_SHARE * direction.to(row.device)

    def forward(self, first: Tensor, *graph: Any) -> Tensor:
        """``graph`` holds the arguments of :class:`GraphBranch`."""
        parts = [self.text(first), *([self.graph(*graph)] if self.graph else [])]
        return self.score(torch.cat(parts, 1))[:, 0]
