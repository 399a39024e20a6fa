"""RUBER (Tao et al., 2018) and BERT-RUBER (Ghazarian et al., 2019)."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from textmetrics.contract.metric import Metric
from textmetrics.contract.rows import Rows
from textmetrics.contract.scores import Measured
from textmetrics.core.arrays import Doubles, Floats, Ints, Mask
from textmetrics.core.errors import warn
from textmetrics.core.options import Options
from textmetrics.core.ragged import Ragged, offsets_of, runs_within
from textmetrics.embedders.checkpoint import Checkpoint, read_checkpoint
from textmetrics.embedders.encoder_options import trained_source
from textmetrics.embedders.sentence_vectors import SentenceReader, SentenceVectors, cosines
from textmetrics.encoders.loading import load_table
from textmetrics.metrics.dialogue.ruber_blend import BLENDS, blend, read_bounds
from textmetrics.text.canonical import canonical
from textmetrics.text.segments import has_words

if TYPE_CHECKING:
    from textmetrics.nn.ruber import BertRuberNetwork, RuberNetwork

_CHUNK_CHARACTERS = 200_000
_TEXT_OVERHEAD = 40  # a text's pooled vector, in characters that cost as much memory


def _flatten(lists: Sequence[Sequence[str]]) -> tuple[list[str], Ragged, Ints]:
    """All texts in canonical form, their places by list, and the list that each is from."""
    texts, counts = list(chain.from_iterable(lists)), list(map(len, lists))
    spelling = {text: canonical(text) for text in set(texts)}
    places = Ragged(np.arange(len(texts)), offsets_of(counts))
    return [spelling[text] for text in texts], places, np.arange(len(lists)).repeat(counts)


def _any(marks: Mask, places: Ragged) -> Mask:
    return Ragged(marks, places.offsets).sums() > 0


class _Blended(Metric):
    """The referenced score compares the reply with references, the unreferenced with the query."""

    needs = ("contexts",)
    optional: tuple[str, ...] = ("references",)
    range = (0.0, 1.0)
    parts = ("referenced", "unreferenced")

    @abstractmethod
    def _build(self, options: Options, checkpoint: Checkpoint) -> RuberNetwork | BertRuberNetwork:
        """The network, without its weights."""

    @abstractmethod
    def _inputs(self, texts: list[str], read: SentenceVectors) -> Any:
        """What the network takes of some texts."""

    def configure(self, options: Options) -> None:
        checkpoint = read_checkpoint(options, f"{self.kind}-v1")
        self._reader = SentenceReader(options, checkpoint)
        self._turns = checkpoint.settings["turns"]
        self._blend = options.choice("blend", (*BLENDS, "unreferenced"), "arithmetic")
        if self._blend == "unreferenced":
            self.optional = ()
        else:
            self._bounds = read_bounds(options, checkpoint.header["bounds"])
        options.finish()
        self._reader.prepare()

        from textmetrics.nn.inference import building

        with building():
            self._network = self._build(options, checkpoint)
            checkpoint.restore(self._network)

    def measure(self, rows: Rows) -> Measured:
        references = rows.fields.get("references") if self.optional else None
        references = references or [()] * len(rows)
        queries = [list(filter(has_words, c))[-self._turns :] for c in rows.fields["contexts"]]
        lists = zip(rows.candidates, queries, references, strict=True)
        sizes = [sum(len(t) + _TEXT_OVERHEAD for t in (c, *q, *r)) for c, q, r in lists]
        referenced, unreferenced = np.empty((2, len(rows)))
        unscored, blank, truncated = np.empty((3, len(rows)), bool)
        for run in runs_within(sizes, _CHUNK_CHARACTERS):
            numbers = np.arange(run.start, run.stop)
            texts = list(map(canonical, rows.candidates[run]))
            replies = self._reader.read(texts, numbers.tolist(), keep=False)
            unreferenced[run], unscored[run], long_query = self._unreferenced(
                self._inputs(texts, replies), replies.empty, queries[run], numbers
            )
            referenced[run], blank[run], long_reference = self._referenced(
                replies, references[run], numbers
            )
            truncated[run] = replies.truncated | long_query | long_reference

        values, flags = unreferenced.copy(), {"empty": unscored | blank, "truncated": truncated}
        if self.optional:
            alone = flags["unreferenced"] = np.isnan(referenced)
            values[~alone] = blend(referenced, unreferenced, self._bounds, self._blend)[~alone]
        values[unscored] = self.worst
        return Measured(values, {"referenced": referenced, "unreferenced": unreferenced}, flags)

    def _referenced(
        self, replies: SentenceVectors, references: list[tuple[str, ...]], rows: Ints
    ) -> tuple[Doubles, Mask, Mask]:
        """The best cosine, or NaN without references; if all were empty; if one was cut."""
        texts, places, owners = _flatten(references)
        read = self._reader.read(texts, rows[owners].tolist())
        found = cosines(replies.vectors[owners], read.vectors)
        best = np.full(len(rows), np.nan)
        # An empty reference among several is a gap, and is left out.
        np.fmax.at(best, owners[~read.empty], found[~read.empty])
        blank = np.isnan(best) & (places.lengths > 0)
        return np.where(blank, 0, best), blank, _any(read.truncated, places)

    def _unreferenced(
        self, replies: Any, empty: Mask, queries: list[list[str]], rows: Ints
    ) -> tuple[Doubles, Mask, Mask]:
        """The network's score; if the reply or the query was empty; if a turn was cut."""
        from textmetrics.nn.inference import inference

        texts, places, owners = _flatten(queries)
        texts, cut = self._reader.endings(texts)
        read = self._reader.read(texts, rows[owners].tolist())
        inputs, turns, network = (
            self._inputs(texts, read),
            places.select(~read.empty),
            self._network,
        )
        with inference(self.threads):
            own = network.replies(replies, np.arange(len(rows)))
            logits = network.matcher(network.queries(inputs, turns), own[:, None])
            scores = logits[:, 0].double().sigmoid().numpy()
        unscored = empty | (turns.lengths == 0)
        return np.where(unscored, 0, scores), unscored, _any(cut | read.truncated, places)

    def warn_of(self, flags: Mapping[str, Mask]) -> None:
        super().warn_of(flags)
        if count := np.count_nonzero(flags.get("unreferenced", ())):
            warn(
                f"{self.name}: {count} of {len(flags['empty'])} rows have no reference, and got "
                "the unreferenced score alone; blend=unreferenced gives it to every row "
                "(flag 'unreferenced')"
            )


class Ruber(_Blended):
    """A reply's closeness to a reference, blended with a Bi-GRU's score for it in context."""

    kind = "ruber"

    def _build(self, options: Options, checkpoint: Checkpoint) -> RuberNetwork:
        from textmetrics.nn.ruber import RuberNetwork

        table = load_table(trained_source(options, checkpoint), unit=False)
        return RuberNetwork(table, checkpoint.arrays["words/tuned"], checkpoint.settings)

    def _inputs(self, texts: list[str], read: SentenceVectors) -> Ragged:
        return self._reader.ids(texts)


class BertRuber(_Blended):
    """RUBER over the pooled token vectors of a frozen transformer."""

    kind = "bert_ruber"

    def _build(self, options: Options, checkpoint: Checkpoint) -> BertRuberNetwork:
        from textmetrics.nn.ruber import BertRuberNetwork

        return BertRuberNetwork(self._reader.width, checkpoint.settings)

    def _inputs(self, texts: list[str], read: SentenceVectors) -> Floats:
        return read.vectors
