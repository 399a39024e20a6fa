"""GRADE's network above the encoder (Huang et al., 2020)."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import elu, normalize, softplus

from textmetrics.core.arrays import Floats
from textmetrics.encoders.source import Model
from textmetrics.graph.dialogue import DialogueGraphs
from textmetrics.nn.classifier import Classifier
from textmetrics.nn.hop_attention import HopAttention

_NEXT_SENTENCE = "cls.seq_relationship.weight"
# About what a logistic regression on held-out dialogues gives it beside the text's logit.
_GRAPH_SHARE = 0.05
_FAR = 6  # hops, from which on a path tells no more than none
_LINKS_AT_ONCE = 8192  # a pair of long turns has a thousand, of some kilobytes each
_SPREAD = 6.0  # node vectors have length 1, and so coordinates too small to learn from quickly
_SURE = 3.0  # the graph's logit levels off here, so that naming many keywords cannot carry a reply


class _Layers(nn.Module):
    """From node vectors and their k-hop means, through hop attention, to a state for each node."""

    def __init__(self, width: int, settings: Mapping[str, Any], threads: int | None) -> None:
        super().__init__()
        heads, inner = settings["heads"], settings["heads"] * settings["head_width"]
        self.neighbors = nn.Linear(settings["hops"] * width, width) if settings["hops"] else None
        widths = [width] + [inner] * (settings["graph_layers"] - 1)
        self.attention = nn.ModuleList(
            HopAttention(w, heads, inner // heads, threads=threads) for w in widths
        )
        self.own = nn.ModuleList(nn.Linear(w, inner, bias=False) for w in widths)
        self.width = inner

    def there(self, array: Any) -> Tensor:
        return torch.as_tensor(array, device=next(self.parameters()).device)

    def states(self, x: Tensor, graphs: DialogueGraphs, shares: list[Tensor] | None) -> Tensor:
        """``x`` is [nodes, 1 + hops, width]. ``shares`` gains each layer's attention."""
        h = x[:, 0] if self.neighbors is None else x[:, 0] + self.neighbors(x[:, 1:].flatten(1))
        links = graphs.indptr, graphs.indices, graphs.weights
        for attention, own in zip(self.attention, self.own, strict=True):
            if shares is not None:
                shares.append(attention.attention(h, *links))  # type: ignore[operator]
            h = elu(own(h) + attention(h, *links))
        return h


class MeanOfNodes(_Layers):
    """The paper's graph branch: one vector for each dialogue."""

    def __init__(self, width: int, settings: Mapping[str, Any], threads: int | None) -> None:
        super().__init__(width, settings, threads)
        self.output = nn.Linear(self.width, settings["hidden"])

    def forward(
        self, features: Floats, graphs: DialogueGraphs, shares: list[Tensor] | None = None
    ) -> Tensor:
        h, lengths = self.states(self.there(features), graphs, shares), graphs.nodes.lengths
        owner = self.there(np.repeat(np.arange(len(graphs)), lengths))
        sums = h.new_zeros(len(graphs), h.shape[1]).index_add(0, owner, h)
        return elu(self.output(sums / self.there(lengths).clamp(min=1)[:, None]))


class MatchOfNodes(_Layers):
    """One logit for each dialogue, from how well each keyword is met on the other side.

    A mean over the nodes hardly shows that two of them are related. So each link is judged by its
    hops, the cosines of its ends' vectors and neighbourhoods, and the product of their states.
    """

    def __init__(self, width: int, settings: Mapping[str, Any], threads: int | None) -> None:
        super().__init__(width, settings, threads)
        heads, self._by_hops = settings["heads"], settings["hop_weights"]
        self.ends = nn.Linear(self.width, 2 * self.width)
        self.cosines = nn.Linear((1 + settings["hops"]) ** 2, heads)
        self.hops = nn.Embedding(_FAR + 1, heads)
        self.importance = nn.Linear(self.width, heads)
        self.output = nn.Sequential(nn.Linear(4 * heads, 32), nn.ELU(), nn.Linear(32, 1))
        with torch.no_grad():
            self.cosines.weight[:, 0] = 3
            self.hops.weight[:] = 1 / torch.arange(_FAR + 1).clamp(min=1)[:, None] - 1

    def forward(
        self, features: Floats, graphs: DialogueGraphs, shares: list[Tensor] | None = None
    ) -> Tensor:
        x = self.there(features)
        h, heads = self.states(x * _SPREAD, graphs, shares), self.hops.embedding_dim
        context, response, hops = map(self.there, graphs.links())
        asked, offered = self.ends(h).chunk(2, dim=1)
        unit = normalize(x, dim=2)

        def likeness(one: Tensor, other: Tensor) -> Tensor:
            products = asked.index_select(0, one) * offered.index_select(0, other)
            cosines = (unit[one] @ unit[other].mT).flatten(1)
            return products.unflatten(1, (heads, -1)).mean(2) + self.cosines(cosines)

        runs = (side.split(_LINKS_AT_ONCE) for side in (context, response))
        links = torch.cat(list(map(likeness, *runs))) + self.hops(
            hops.clamp(max=_FAR) * self._by_hops
        )
        ends, strengths = torch.cat([context, response]), softplus(links).repeat(2, 1)
        best = h.new_zeros(len(h), heads)
        best = best.scatter_reduce(0, ends[:, None].expand(-1, heads), strengths, "amax")

        sizes = np.c_[graphs.context_sizes, graphs.nodes.lengths - graphs.context_sizes].ravel()
        side, zeros = (
            self.there(np.repeat(np.arange(len(sizes)), sizes)),
            h.new_zeros(len(sizes), heads),
        )
        weights = self.importance(h).sigmoid()
        met, total = zeros.index_add(0, side, weights * best), zeros.index_add(0, side, weights)
        found = torch.cat([met.log1p(), met / (total + 0.5)], 1)
        return self.output(found.view(len(graphs), -1))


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
        # The share of a matching branch's logit; the paper's branch goes through the dense layers.
        self._share = settings.get("graph_share", 0.0)
        branch = MatchOfNodes if self._share else MeanOfNodes
        self.graph = branch(node_width, settings, threads) if settings["graph_branch"] else None
        self.score = nn.Sequential(
            nn.Linear(hidden * (2 if self.graph and not self._share else 1), hidden),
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

    def with_text_branch(self, earlier: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """Our weights, with those of an ``earlier`` head wherever they read the text."""
        own = self.state_dict()
        taken = {key: w for key, w in earlier.items() if key.startswith(("text.", "score."))}
        first, hidden = taken["score.0.weight"], len(taken["score.0.weight"])
        if hidden == len(own["score.0.weight"]):
            taken["score.0.weight"] = torch.cat(
                [first[:, :hidden], own["score.0.weight"][:, hidden:]], 1
            )
        return own | taken

    @torch.no_grad()
    def add_graph_logit(self, direction: Tensor) -> None:
        """Let the two units of :meth:`start_from` carry ``direction @ graph vector`` too."""
        first: Any = self.score[0]
        for row, sign in zip(first.weight, (1, -1), strict=False):
            row[-len(direction) :] = sign * _GRAPH_SHARE * direction.to(row.device)

    def forward(self, first: Tensor, *graph: Any) -> Tensor:
        """``graph`` holds the arguments of the graph branch. A matching one may be left out."""
        text = self.text(first)
        if not self.graph or not graph:
            return self.score(text)[:, 0]
        found = self.graph(*graph)
        if self._share:
            return (self.score(text) + self._share * _SURE * (found / _SURE).tanh())[:, 0]
        return self.score(torch.cat([text, found], 1))[:, 0]
