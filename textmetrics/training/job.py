"""What a recipe works with, and where it leaves its results."""

from __future__ import annotations

import json
import logging
from collections.abc import Callable, Hashable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from textmetrics.core.errors import InputError
from textmetrics.core.options import Options
from textmetrics.core.storage import content_hash, load_arrays, save_arrays
from textmetrics.embedders.checkpoint import Checkpoint, pack_weights, read_checkpoint
from textmetrics.encoders.pairs import Cut, FramedPairs, frame_pairs
from textmetrics.encoders.source import Model, VectorFile, open_source
from textmetrics.encoders.tuned import fingerprint
from textmetrics.io.rated import RatedRows
from textmetrics.nn.backbone import Backbone
from textmetrics.nn.fit import Loss, Schedule, fit
from textmetrics.training.settings import EncoderSettings, Settings

log = logging.getLogger(__name__)
T = TypeVar("T")
_KIND, _VERSION = "training-preparation", 1


class Job:
    """Attributes:
    header, arrays: What goes into the checkpoint.
    facts: Lines for the card, as a label and a value.
    """

    def __init__(
        self,
        settings: Settings,
        data: RatedRows,
        valid: RatedRows | None,
        state_prefix: Path,
        device: str,
        threads: int,
    ) -> None:
        self.data, self.valid, self.device, self.threads = data, valid, device, threads
        self._settings, self._state_prefix = settings, state_prefix
        self.header: dict[str, Any] = {"settings": settings.stored()}
        self.arrays: dict[str, NDArray[Any]] = {}
        self.facts: dict[str, str] = {}

    def random(self, purpose: str) -> np.random.Generator:
        """A generator that follows the seed and ``purpose``, whatever was drawn before."""
        return np.random.default_rng([self._settings.seed, *purpose.encode()])

    def split(
        self, read: Callable[[RatedRows], list[T]], group: Callable[[T], Hashable] | None = None
    ) -> tuple[list[T], list[T]]:
        """The items to train on and to validate on. Those of one ``group`` stay together."""
        items = read(self.data)
        if self.valid is not None:
            train, held = items, read(self.valid)
        else:
            keys = list(range(len(items))) if group is None else list(map(group, items))
            distinct = list(dict.fromkeys(keys))
            count = max(2, round(self._settings.valid_share * len(distinct)))
            order = self.random("split").permutation(len(distinct))
            chosen = {distinct[index] for index in order[:count]}
            train = [item for item, key in zip(items, keys, strict=True) if key not in chosen]
            held = [item for item, key in zip(items, keys, strict=True) if key in chosen]
        if len(train) < 2 or len(held) < 2:
            raise InputError(
                f"{self.data.name} leaves {len(train)} usable rows to train on and {len(held)} to "
                "validate on; give more, so that each has at least two"
            )
        return train, held

    def remember(self, name: str, make: Callable[[], Any]) -> Any:
        """``make()`` as JSON gives it back, kept so that a resumed run need not make it again."""
        path = Path(f"{self._state_prefix}{name}.safetensors")
        if not path.exists():
            text = np.frombuffer(json.dumps(make()).encode(), np.uint8)
            save_arrays(path, _KIND, _VERSION, {}, {"json": text})
        return json.loads(load_arrays(path, _KIND, _VERSION)[1]["json"].tobytes())

    def source(self, encoder: str, revision: str) -> Model | VectorFile:
        """Open an encoder, and note in the checkpoint that the weights belong to it."""
        source = open_source(encoder, revision or None)
        commit = None if source.local else source.identity
        self.header["encoder"] = {
            "name": source.name,
            "revision": commit,
            "fingerprint": fingerprint(source),
        }
        self.facts["Encoder"] = f"`{source.name}`" + (f" at `{commit[:12]}`" if commit else "")
        return source

    def backbone(self, settings: EncoderSettings) -> Backbone:
        model = self.source(settings.encoder, settings.revision)
        if not isinstance(model, Model):
            raise InputError(f"{model.name} holds word vectors; give a transformer as the encoder")
        if not 8 <= settings.max_tokens <= model.max_tokens:
            raise InputError(
                f"max_tokens={settings.max_tokens} does not suit {model.name}; "
                f"give a number from 8 to {model.max_tokens}"
            )
        usual = "int8" if self.device == "cpu" else "float32"
        backbone = Backbone(
            model,
            depth=settings.depth,
            tuned_layers=settings.tuned_layers,
            rank=settings.rank,
            dropout=settings.dropout,
            dtype=usual if settings.dtype == "auto" else settings.dtype,
            device=self.device,
            cache_bytes=settings.cache_megabytes << 20,
        )
        self.header["settings"] |= {"depth": backbone.depth, "tuned_layers": len(backbone.layers)}
        return backbone.to(self.device)

    def start_from(
        self,
        start: str,
        head: nn.Module,
        backbone: Backbone | None,
        adapt: Callable[[dict[str, Tensor]], dict[str, Tensor]] = dict,
    ) -> Checkpoint:
        """Give the networks the weights of a checkpoint: a folder, a file or a shipped name.

        ``adapt`` makes the weights for ``head`` from those of the checkpoint's head.
        """
        earlier = read_checkpoint(Options(self.header["metric"], {"checkpoint": start}, {}))
        weights = adapt({key: torch.tensor(array) for key, array in earlier.part("head").items()})
        fits = earlier.header["encoder"]["fingerprint"] == self.header["encoder"]["fingerprint"]
        fits &= {k: v.shape for k, v in weights.items()} == {
            key: torch.atleast_1d(weight).shape for key, weight in head.state_dict().items()
        }
        if not fits or (backbone and not backbone.take_up(earlier.part("encoder"))):
            raise InputError(
                f"start={start} was trained with another encoder, head, depth, tuned_layers or "
                "rank; give the same, or leave start out"
            )
        head.load_state_dict(weights)
        self.facts["Started from"] = f"`{earlier.hash}`"
        return earlier

    def frame(
        self,
        backbone: Backbone,
        first: Sequence[str],
        second: Sequence[str] | None = None,
        cut: Cut = "longest",
    ) -> FramedPairs:
        """As the trained metric will frame them."""
        settings = self.header["settings"]
        limit, spaces = settings["max_tokens"], settings.get("spaces", True)
        return frame_pairs(backbone.model, first, second, max_tokens=limit, cut=cut, spaces=spaces)

    def fit(
        self,
        head: nn.Module,
        backbone: Backbone | None,
        count: int,
        loss: Loss,
        validate: Callable[[], float],
        *,
        measure: str = "loss",
        stage: str = "training",
        settings: Settings | None = None,
    ) -> None:
        """Run ``nn.fit.fit`` and put the best weights into ``arrays``.

        ``measure`` names what ``validate`` returns; lower is better. A recipe with several stages
        names each, and may give each its own ``settings``.
        """
        s = settings or self._settings
        rates = s.rate, getattr(s, "encoder_rate", s.rate)
        schedule = Schedule(
            s.steps_for(count),
            s.batch,
            *rates,
            s.warmup,
            s.weight_decay,
            s.clip,
            s.checks,
            s.patience,
            s.seed,
        )
        log.info(f"{stage}: {count:,} examples, {schedule.steps:,} steps of {s.batch}")
        network = nn.ModuleList([head] if backbone is None else [head, backbone]).to(self.device)
        # The encoder and the graph count by their hashes: they may change under one name, or move.
        inputs = self.header | {"encoder": self.header.get("encoder", {}).get("fingerprint")}
        path = f"{self._state_prefix}{stage}-{content_hash(inputs, {})[:8]}.safetensors"
        checks = fit(network, count, loss, validate, schedule, Path(path))
        step, best = min(checks, key=lambda check: check[1])
        self.facts[stage.capitalize()] = (
            f"{count:,} examples; best validation {measure} {best:.4f}, "
            f"after step {step:,} of {schedule.steps:,}"
        )
        self.arrays |= pack_weights("head", head.state_dict())
        if backbone is not None:
            self.arrays |= pack_weights("encoder", backbone.changes())
