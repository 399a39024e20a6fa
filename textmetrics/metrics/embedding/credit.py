"""A transport distance, split among the candidate's tokens."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from textmetrics.contract.metric import Metric
from textmetrics.contract.rows import Rows
from textmetrics.core.arrays import Doubles, Ints
from textmetrics.core.errors import InputError
from textmetrics.core.ragged import Ragged, ranges
from textmetrics.core.threads import resolve_threads
from textmetrics.embedders.reader import read_together
from textmetrics.metrics.embedding.base import Items
from textmetrics.metrics.embedding.chunks import Pairing, plan_chunks
from textmetrics.metrics.embedding.mover import MoverMetric
from textmetrics.metrics.embedding.tuned import TunedMoverScore
from textmetrics.text.composition import places_as_given


@dataclass(frozen=True, eq=False)
class Credit:
    """What each token of one text adds to its transport distance. Lower is better.

    Attributes:
        offsets: [tokens, 2], the start and stop character of each of the encoder's tokens.
        costs: What moving each token's weight costs; 0 for a token that the metric drops.
        distance: The sum of ``costs``.
    """

    offsets: Ints
    costs: Doubles
    distance: float

    def spread(self, offsets: ArrayLike) -> Doubles:
        """The same total over other [start, stop) spans, such as a policy's ``offset_mapping``.

        Each cost goes to the spans that overlap its token, by characters, or else to the nearest.
        """
        spans = np.asarray(offsets)
        if spans.ndim != 2 or spans.shape[1] != 2 or not len(spans) or spans.dtype.kind not in "iu":
            raise InputError("offsets is not a list of spans; give one (start, stop) per token")
        starts, stops = spans.astype(np.int64).T
        # Padding and special tokens have empty spans, and get nothing unless there is no other.
        unusable = (stops <= starts) & (stops > starts).any()
        shares = np.zeros(len(spans))
        for (start, stop), cost in zip(self.offsets.tolist(), self.costs.tolist(), strict=True):
            overlap = np.where(
                unusable, -np.inf, np.minimum(stops, stop) - np.maximum(starts, start)
            )
            if overlap.max() > 0:
                shares += cost * overlap.clip(min=0) / overlap.clip(min=0).sum()
            else:
                shares[overlap.argmax()] += cost
        return shares


def token_credit(metric: Metric, rows: Rows) -> list[Credit | None]:
    """Each row's credit; None where one side has nothing to move."""
    if isinstance(metric, TunedMoverScore):
        read = metric.prepare(rows)[0]
        texts = zip(rows.candidates, read.candidates, read.fields["references"], strict=True)
        return [_penalty_credit(metric, *own) for own in texts]
    if not isinstance(metric, MoverMetric):
        raise InputError(
            f"{metric.name} has no transport plan to take credit from; use a mover's metric, "
            "such as moverscore, wmd or wms"
        )
    if metric.solver.get("debias"):
        raise InputError(f"{metric.name}: a debiased distance has no one plan; give debias=false")
    reader, threads, field = metric.reader, resolve_threads(metric.threads), metric.needs[0]
    credits: list[Credit | None] = [None] * len(rows)
    given, rows = rows.candidates, metric.prepare(rows)[0]
    for members in plan_chunks(rows, {field}, [reader]):
        chunk = Pairing(rows, field, members)
        (embedded,) = read_together(
            [reader], [chunk.texts], [chunk.rows], chunk.candidates, threads
        )
        left, right = metric.sides(chunk, embedded)
        results, scored = metric.compare_all(left, right, chunk.pairs)
        merit = results[:, 0] if metric.higher_is_better else -results[:, 0]
        for row, own in zip(
            members, np.split(np.arange(len(merit)), chunk.starts[1:]), strict=True
        ):
            own = own[scored[own]]
            if not len(own):
                continue
            if metric.multi_reference == "max":
                own = own[[merit[own].argmax()]]
            text = int(chunk.pairs[own[0], 0])
            by_item = _item_costs(metric, left, right, chunk.pairs[own])
            costs = _token_costs(by_item, left, text, embedded.ids.offsets)
            offsets = _token_offsets(metric, chunk.texts[text], len(costs))
            if chunk.texts[text] != given[row]:
                offsets = places_as_given(given[row])[offsets]
            kept = (offsets[:, 1] > offsets[:, 0]) | (costs > 0)
            credits[row] = Credit(offsets[kept], costs[kept], float(by_item.sum()))
    return credits


def _penalty_credit(
    metric: TunedMoverScore, given: str, text: str, references: tuple[str, ...]
) -> Credit | None:
    """The last token also pays for what the text leaves out."""
    if not (sides := metric.token_costs(text, references)):
        return None
    (_, offsets, costs), (_, _, missing) = sides
    costs[-1] += missing.sum()
    offsets = offsets if text == given else places_as_given(given)[offsets]
    return Credit(offsets, costs, float(costs.sum()))


def _item_costs(metric: MoverMetric, left: Items, right: Items, pairs: Ints) -> Doubles:
    """What each of one candidate's items pays, as a mean over the references."""
    paid = []
    for (i, j), distance in zip(pairs, metric.moving_cost(left, right, pairs), strict=True):
        plan, costs = metric.flow(left, right, i, j)
        # The solver's float32 costs differ from these by rounding, and its total is the one scored.
        shares = (plan * costs).sum(axis=1)
        shares = shares if shares.any() else plan.sum(axis=1)
        paid.append(shares * (distance / shares.sum()))
    return np.mean(paid, axis=0)


def _token_costs(by_item: Doubles, items: Items, text: int, token_offsets: Ints) -> Doubles:
    """The tokens of an n-gram, word or sentence share its cost equally."""
    starts, stops = Ragged(items.spans, items.weights.offsets)[text].T
    first, last = token_offsets[text : text + 2]
    tokens = items.tokens[ranges(starts, stops - starts)] - first
    shares = np.repeat(by_item / (stops - starts), stops - starts)
    return np.bincount(tokens, shares, last - first).astype(np.float64)


def _token_offsets(metric: MoverMetric, text: str, count: int) -> Ints:
    """Markers such as [CLS], which some presets weigh, get empty spans at the text's ends."""
    tokenizer = metric.reader.tokenizer
    before, after = len(tokenizer.prefix), len(tokenizer.suffix)
    own = tokenizer.spans(text, count - before - after)
    ends = np.full((before, 2), own[0, 0]), np.full((after, 2), own[-1, 1])
    return np.concatenate([ends[0], own, ends[1]])
