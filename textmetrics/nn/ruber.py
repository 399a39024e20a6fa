"""The networks of RUBER's unreferenced score."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from textmetrics.core.arrays import Floats, Ints
from textmetrics.core.ragged import Ragged

HIDDEN_LAYERS = (256, 512, 128)
# A new GRU keeps 95% of its state at each word, so its last state still holds the first words.
_KEEP_BIAS = 3.0


class Matcher(nn.Module):
    """[q ‖ qᵀMr ‖ r] through tanh layers to a logit. M starts as ``identity`` times I."""

    def __init__(self, width: int, identity: float, dropout: float) -> None:
        super().__init__()
        # M is kept as its change, so that weight decay pulls it back to the start.
        self._identity, self.change = identity, nn.Parameter(torch.zeros(width, width))
        sizes = pairwise((2 * width + 1, *HIDDEN_LAYERS))
        hidden = [part for pair in sizes for part in (nn.Linear(*pair), nn.Tanh())]
        self.layers = nn.Sequential(*hidden, nn.Dropout(dropout), nn.Linear(HIDDEN_LAYERS[-1], 1))
        with torch.no_grad():
            # Turned so that the logit rises with qᵀMr; else training must first undo the start.
            first, second, third, last = (m for m in self.layers if isinstance(m, nn.Linear))
            slopes = last.weight @ third.weight @ second.weight
            first.weight[:, width].copysign_(slopes[0])

    def forward(self, queries: Tensor, replies: Tensor) -> Tensor:
        """[rows, k] logits for queries [rows, width] and k replies to each, [rows, k, width]."""
        turned = queries @ self.change + self._identity * queries
        quadratic = replies @ turned[:, :, None]
        features = torch.cat([queries[:, None].expand_as(replies), quadratic, replies], dim=2)
        return self.layers(features)[:, :, 0]


class BiGru(nn.Module):
    """A text's vector: the forward state after its last token ‖ the backward after its first.

    A token's input is its frozen vector, through a learnt projection if ``embedding`` is not 0,
    plus a learnt change for each of the ``tuned`` ids.
    """

    def __init__(self, width: int, embedding: int, hidden: int, tuned: int) -> None:
        super().__init__()
        self.projection = nn.Linear(width, embedding, bias=False) if embedding else nn.Identity()
        self.changes = nn.Parameter(torch.zeros(tuned + 1, embedding or width)) if tuned else None
        self.cells = nn.ModuleList(nn.GRUCell(embedding or width, hidden) for _ in range(2))
        with torch.no_grad():
            for cell in self.cells:
                cell.get_parameter("bias_hh").zero_()[hidden : 2 * hidden] = _KEEP_BIAS
                cell.get_parameter("bias_ih").zero_()

    def forward(self, frozen: Tensor, slots: Tensor, texts: Ragged) -> Tensor:
        """``texts`` hold rows of ``frozen``. A row's slot is its rank among the tuned ids, or 0."""
        inputs = self.projection(frozen)
        if self.changes is not None:
            inputs = inputs + F.embedding(slots, self.changes, padding_idx=0)
        # Longest first, and all ending together: a text joins the batch at its first token, so
        # there is no padding. nn.GRU's packed input has a gradient quadratic in the length.
        order = np.argsort(-texts.lengths, kind="stable")
        texts = texts.take(order)
        place, lengths = texts.positions(), texts.lengths.repeat(texts.lengths)
        states = []
        for cell, time in zip(self.cells, (place - lengths, -1 - place), strict=True):
            tokens = torch.from_numpy(texts.values[np.argsort(time, kind="stable")])
            sizes = np.unique(time, return_counts=True)[1].tolist()
            state = inputs.new_zeros(0, cell.get_parameter("weight_hh").shape[1])
            for step in F.embedding(tokens.to(inputs.device), inputs).split(sizes) if sizes else ():
                state = cell(step, F.pad(state, (0, 0, 0, len(step) - len(state))))
            states.append(F.pad(state, (0, 0, 0, len(texts) - len(state))))
        return torch.cat(states, dim=1)[np.argsort(order)]


class RuberNetwork(nn.Module):
    """A Bi-GRU for queries, another for replies, and the matcher.

    ``table`` has the frozen vector of each id, and ``tuned`` lists the ids whose vectors learn.
    """

    def __init__(self, table: Floats, tuned: Ints, settings: Mapping[str, Any]) -> None:
        super().__init__()
        self._table, self._slots = table, np.zeros(len(table), np.int64)
        self._slots[tuned] = np.arange(1, len(tuned) + 1)
        sizes = table.shape[1], settings["embedding"], settings["hidden"], len(tuned)
        self.query_gru, self.reply_gru = BiGru(*sizes), BiGru(*sizes)
        # From one start, a word that both texts have counts at once, also if training never saw it.
        self.reply_gru.load_state_dict(self.query_gru.state_dict())
        self.matcher = Matcher(2 * settings["hidden"], settings["identity"], settings["dropout"])
        self.scale: Tensor
        self.register_buffer("scale", torch.ones(1))

    def queries(self, ids: Ragged, turns: Ragged) -> Tensor:
        """``ids`` has the tokens of some texts, and ``turns`` lists the texts of each query."""
        joined = ids.take(turns.values)
        return self._read(self.query_gru, Ragged(joined.values, joined.offsets[turns.offsets]))

    def replies(self, ids: Ragged, texts: Ints) -> Tensor:
        return self._read(self.reply_gru, ids.take(texts))

    def _read(self, gru: BiGru, ids: Ragged) -> Tensor:
        distinct, rows = np.unique(ids.values, return_inverse=True)
        frozen, slots = (
            torch.from_numpy(array[distinct]).to(self.scale.device)
            for array in (self._table, self._slots)
        )
        return gru(self.scale * frozen, slots, Ragged(rows, ids.offsets))


class BertRuberNetwork(nn.Module):
    """The matcher over pooled vectors, which lose the training texts' mean and get unit length."""

    def __init__(self, width: int, settings: Mapping[str, Any]) -> None:
        super().__init__()
        self._decay = settings["decay"]
        self.matcher = Matcher(width, settings["identity"], settings["dropout"])
        self.centre: Tensor
        self.register_buffer("centre", torch.zeros(width))

    def queries(self, pooled: Floats, turns: Ragged) -> Tensor:
        """The sum of each query's turns; each turn counts ``decay`` times as much as the next."""
        later = turns.lengths.repeat(turns.lengths) - 1 - turns.positions()
        vectors = self.replies(pooled, turns.values)
        weighted = vectors * vectors.new_tensor(self._decay**later)[:, None]
        owners = torch.from_numpy(np.arange(len(turns)).repeat(turns.lengths)).to(vectors.device)
        sums = vectors.new_zeros(len(turns), len(self.centre)).index_add(0, owners, weighted)
        return F.normalize(sums)

    def replies(self, pooled: Floats, texts: Ints) -> Tensor:
        return F.normalize(torch.from_numpy(pooled[texts]).to(self.centre.device) - self.centre)
