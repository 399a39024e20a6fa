"""A recipe's settings, and the user's changes to them."""

from __future__ import annotations

import dataclasses
import math
import os
import typing
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from textmetrics.core.errors import InputError
from textmetrics.core.options import Options

Positive = Annotated[int, "positive"]
Share = Annotated[float, "share"]
# Only its name goes into the checkpoint, which may be passed on.
File = Annotated[str, "file"]
_LARGEST = 10**9


def later(default: Any) -> Any:
    """A setting that the first release did not have. At its default it does not name a run, so a
    run that was stopped then is still taken for itself."""
    return dataclasses.field(default=default, metadata={"later": True})


def _read(options: Options, key: str, kind: Any) -> Any:
    if kind is bool:
        return options.flag(key)
    if kind in (int, Positive):
        return options.integer(key, 0, int(kind == Positive), _LARGEST)
    if kind in (float, Share):
        value = options.number(key, 0, zero_allowed=True)
        if kind == Share and value > 1:
            raise options.refuse(key, value, "a share from 0 to 1")
        return value
    if typing.get_origin(kind) is Literal:
        return options.choice(key, typing.get_args(kind))
    value = options.raw(key)
    if not isinstance(value, str | os.PathLike):
        raise options.refuse(key, value, "a name or a path")
    return os.fspath(value)


@dataclass(frozen=True, kw_only=True)
class Settings:
    """What every recipe has. ``steps``, unless 0, takes the place of ``epochs``.

    Without a validation file, ``valid_share`` of the rows are held out. See ``nn.fit.Schedule``
    for the rest.
    """

    epochs: float = 1.0
    steps: int = 0
    batch: Positive = 32
    rate: float = 1e-3
    warmup: Share = 0.1
    weight_decay: float = 0.01
    clip: float = 1.0
    checks: Positive = 6
    patience: Positive = 3
    valid_share: Share = 0.05
    seed: int = 0

    def changed(self, metric: str, changes: Mapping[str, Any]) -> Self:
        """A copy with ``changes``, which may be strings, as the command line gives them."""
        options = Options(f"train {metric}", changes, {})
        options.defaults = dataclasses.asdict(self)
        if "epochs" in options.given and "steps" in options.given:
            raise InputError("epochs and steps both set the length of training; give one")
        if "epochs" in options.given:
            options.defaults["steps"] = 0
        if options.given.get("encoder") not in (None, options.defaults.get("encoder")):
            options.defaults["revision"] = ""
        values = {key: _read(options, key, kind) for key, kind in self._kinds().items()}
        options.finish()
        if not values["steps"] and not values["epochs"]:
            raise options.refuse("epochs", 0, "a number above 0")
        if not values["clip"]:
            raise options.refuse("clip", 0, "a number above 0")
        return dataclasses.replace(self, **values)

    def naming(self) -> dict[str, Any]:
        """The settings that tell one run from another."""
        fields = dataclasses.fields(self)
        usual = {f.name for f in fields if f.metadata and getattr(self, f.name) == f.default}
        return {key: value for key, value in vars(self).items() if key not in usual}

    def stored(self) -> dict[str, Any]:
        kinds = self._kinds()
        return {
            key: os.path.basename(value.rstrip("/")) if kinds[key] == File else value
            for key, value in self.naming().items()
        }

    def refuse_changes(self, recipe: Settings, keys: Iterable[str], cause: str) -> None:
        """For settings that this run will not read."""
        for key in keys:
            if getattr(self, key) != getattr(recipe, key):
                raise InputError(f"{key} has no effect {cause}; leave it out")

    def files(self) -> list[Path]:
        """The files that settings name. Of a graph store or a tagger, those in its folder."""
        named = (getattr(self, key) for key, kind in self._kinds().items() if kind == File)
        paths = [Path(name) for name in named if name not in ("", "auto", "none")]
        found = (sorted(path.glob("*")) if path.is_dir() else [path] for path in paths)
        return [path for group in found for path in group if path.is_file()]

    def steps_for(self, count: int) -> int:
        return self.steps or math.ceil(self.epochs * math.ceil(count / self.batch))

    def _kinds(self) -> dict[str, Any]:
        return typing.get_type_hints(type(self), include_extras=True)


@dataclass(frozen=True, kw_only=True)
class EncoderSettings(Settings):
    """For a recipe that tunes a transformer; see ``nn.backbone.Backbone``.

    ``depth`` (0: all layers) and ``tuned_layers`` are upper bounds. ``dtype`` is that of the frozen
    weights: ``auto`` is int8 on the CPU and float32 elsewhere.
    """

    encoder: str
    revision: str = ""
    depth: int = 0
    tuned_layers: int = 4
    rank: int = 16
    encoder_rate: float = 1e-3
    dropout: Share = 0.0
    max_tokens: Positive = 128
    dtype: Literal["auto", "float32", "int8"] = "auto"
    cache_megabytes: int = 0


# Every weight learns, as in the papers.
FULL_TUNING: dict[str, Any] = {"depth": 0, "tuned_layers": 100, "rank": 0, "dropout": 0.1}
