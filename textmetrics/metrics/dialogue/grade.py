"""GRADE (Huang et al., 2020): how coherent a response is with the dialogue before it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from textmetrics.contract.metric import Metric
from textmetrics.contract.rows import Rows
from textmetrics.contract.scores import Measured
from textmetrics.core.arrays import Doubles, Mask
from textmetrics.core.caching import held, shared
from textmetrics.core.errors import InputError
from textmetrics.core.options import Options
from textmetrics.text.canonical import canonical
from textmetrics.text.keywords import KeywordTable
from textmetrics.text.segments import has_words

if TYPE_CHECKING:
    from textmetrics.contract.explanation import Explanation
    from textmetrics.embedders.checkpoint import Checkpoint
    from textmetrics.graph import ConceptGraph

TURNS = 2
_CHUNK_ROWS = 1024
_MOST_CHARACTERS = 200_000


def _read_graph(options: Options, checkpoint: Checkpoint) -> ConceptGraph | None:
    from textmetrics.metrics.dialogue.grade_nodes import carried_graph, open_graph

    signed = options.hashes.get("graph")
    if options.raw("graph") is None and "graph_terms" in checkpoint.arrays:
        own = shared(("graph of", checkpoint.hash), lambda: carried_graph(checkpoint))
        if signed in (None, own.content_hash):
            options.sign_hash("graph", own.content_hash)
            return own
    graph = open_graph(options.raw("graph", held(("graph", signed))), "graph=")
    if graph is None:
        options.sign("graph", "none")
    else:
        options.sign_hash("graph", graph.content_hash)
        options.given["graph"] = graph
        shared(("graph", graph.content_hash), lambda: graph)
    return graph


class Grade(Metric):
    """Coherence of a response with its last two turns, from an encoder and a concept graph."""

    kind = "grade"
    needs = ("contexts",)
    range = (0.0, 1.0)

    def configure(self, options: Options) -> None:
        from textmetrics.embedders.checkpoint import read_checkpoint
        from textmetrics.embedders.pair_reader import PairReader

        checkpoint = read_checkpoint(options, "grade-v2")
        graph = _read_graph(options, checkpoint) if checkpoint.settings["graph_branch"] else None
        self._reader = PairReader(options, checkpoint)
        self._nodes = self._read_nodes(checkpoint, graph)

        from textmetrics.nn.grade import GradeHead
        from textmetrics.nn.inference import building

        with building():
            widths = self._reader.width, self._nodes.width if self._nodes else 0
            self._head = GradeHead(self._reader.model, *widths, checkpoint.settings, self.threads)
            checkpoint.restore(self._head)

    def _read_nodes(self, checkpoint: Checkpoint, graph: ConceptGraph | None) -> Any:
        from textmetrics.metrics.dialogue.grade_nodes import NarrowTerms, Nodes

        if not checkpoint.settings["graph_branch"]:
            return None
        embed, wanted = None, checkpoint.header.get("numberbatch")
        if not wanted:
            embed = NarrowTerms(self._reader.source, **checkpoint.part("terms"))
        elif graph is None or graph.vectors_hash != wanted:
            raise InputError(
                f"grade: the checkpoint was trained on the Numberbatch vectors {wanted}, which "
                "this graph lacks; give one that was built with the same --numberbatch file"
            )
        words, lemmas = checkpoint.words("words"), checkpoint.words("lemmas")
        entries = zip(lemmas, checkpoint.arrays["weights"].tolist(), strict=True)
        table = KeywordTable(
            dict(zip(words, entries, strict=True)), checkpoint.settings.get("unseen_words", False)
        )
        return Nodes(table, graph, embed, checkpoint.settings)

    def measure(self, rows: Rows) -> Measured:
        contexts = [_last_turns(turns) for turns in rows.fields["contexts"]]
        empty = np.array(
            [not (has_words(t) and c) for t, c in zip(rows.candidates, contexts, strict=True)], bool
        )
        values, truncated = np.full(len(rows), self.worst), np.zeros(len(rows), bool)
        scored = np.flatnonzero(~empty)
        for start in range(0, len(scored), _CHUNK_ROWS):
            chunk = scored[start : start + _CHUNK_ROWS].tolist()
            texts = [contexts[row] for row in chunk], [rows.candidates[row] for row in chunk]
            values[chunk], truncated[chunk], _ = self._run(*texts, chunk)
        return Measured(values, flags={"empty": empty, "truncated": truncated})

    def _run(
        self,
        contexts: Sequence[Sequence[str]],
        responses: Sequence[str],
        rows: Sequence[int],
        shares: list[Any] | None = None,
    ) -> tuple[Doubles, Mask, Any]:
        import torch

        from textmetrics.nn.inference import inference

        turns = [[canonical(turn[-_MOST_CHARACTERS:]) for turn in each] for each in contexts]
        replies = [canonical(text[:_MOST_CHARACTERS]) for text in responses]
        joined = list(map(" ".join, turns))
        windows = self._reader.windows(joined, replies, rows, aligned=False)
        blamed = [rows[owner] for owner in windows.owners]
        pairs = self._reader.frame(windows.first, windows.second, rows=blamed, cut="first_start")
        first = self._reader.first(pairs)
        features, graphs = None, None
        if self._nodes:
            parts = zip(windows.owners, windows.first, strict=True)
            turns = [turns[owner] if part == joined[owner] else [part] for owner, part in parts]
            features, graphs = self._nodes(turns, windows.second, self.threads)
        with inference(self.threads):
            logits = self._head(torch.from_numpy(first), features, graphs, shares)
            values = torch.from_numpy(windows.mean(logits.double().numpy())).sigmoid().numpy()
        longest = [max(map(len, (r, *c))) for c, r in zip(contexts, responses, strict=True)]
        return values, windows.any(pairs.truncated) | (np.array(longest) > _MOST_CHARACTERS), graphs

    def explain_row(self, row: Rows) -> Explanation:
        from textmetrics.metrics.dialogue.grade_view import DialogueGraph

        context, shares = _last_turns(row.fields["contexts"][0]), list[Any]()
        if not self._nodes:
            raise InputError("this checkpoint has no graph branch to show; use score")
        if not context or not has_words(row.candidates[0]):
            self.warn_of({"empty": np.ones(1, bool), "truncated": np.zeros(1, bool)})
            return DialogueGraph.of(self.worst, self.signature, None, [])
        values, truncated, graphs = self._run([context], row.candidates, [0], shares)
        self.warn_of({"empty": np.zeros(1, bool), "truncated": truncated})
        if len(graphs.context_sizes) > 1:  # a long text has a graph for each window; show the first
            texts = [" ".join(map(canonical, context))], [canonical(row.candidates[0])]
            windows, shares = self._reader.windows(*texts, [0], aligned=False), []
            graphs = self._run([windows.first[:1]], windows.second[:1], [0], shares)[2]
        return DialogueGraph.of(values[0], self.signature, graphs, [s.numpy() for s in shares])


def _last_turns(turns: Sequence[str]) -> list[str]:
    return [turn for turn in turns if has_words(turn)][-TURNS:]
