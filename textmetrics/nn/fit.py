"""The training loop of every learned metric."""

from __future__ import annotations

import logging
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from textmetrics.core.arrays import Ints
from textmetrics.core.errors import InputError
from textmetrics.core.storage import load_arrays, save_arrays
from textmetrics.nn.backbone import Backbone

log = logging.getLogger(__name__)
LOG_SECONDS = 30
SAVE_SECONDS = 60
_KIND, _VERSION = "training-state", 1

# The loss of some examples, by index. Whatever it draws comes from the generator or from PyTorch.
Loss = Callable[[Ints, np.random.Generator], Tensor]


@dataclass(frozen=True)
class Schedule:
    """AdamW, with a rate that rises over the share ``warmup`` of the steps and then falls to 0.

    A :class:`Backbone` learns at ``encoder_rate``. Validation runs ``checks`` times, and training
    stops after ``patience`` checks in a row without a gain.
    """

    steps: int
    batch: int
    rate: float
    encoder_rate: float
    warmup: float
    weight_decay: float
    clip: float
    checks: int
    patience: int
    seed: int

    def share(self, step: int) -> float:
        rising = self.warmup * self.steps
        return (
            (step + 1) / (rising + 1)
            if step < rising
            else 1 - (step - rising) / (self.steps - rising)
        )


def _optimiser(network: nn.Module, schedule: Schedule) -> torch.optim.AdamW:
    backbones = (module for module in network.modules() if isinstance(module, Backbone))
    in_encoder = {weight for module in backbones for weight in module.parameters()}
    groups: dict[tuple[float, float], list[Tensor]] = {}
    for weight in network.parameters():
        if weight.requires_grad:
            rate = schedule.encoder_rate if weight in in_encoder else schedule.rate
            decay = schedule.weight_decay if weight.ndim > 1 else 0.0
            groups.setdefault((rate, decay), []).append(weight)
    kind = next(network.parameters()).device.type
    described = [{"params": p, "peak": r, "weight_decay": d} for (r, d), p in groups.items()]
    return torch.optim.AdamW(described, eps=1e-6, fused=kind in ("cpu", "cuda"))


def _batch(count: int, step: int, schedule: Schedule, orders: dict[int, Any]) -> Ints:
    """A step's examples depend on the seed and the step alone, so a run resumes anywhere."""
    epoch, place = divmod(step, math.ceil(count / schedule.batch))
    if epoch not in orders:
        orders.clear()
        orders[epoch] = np.random.default_rng([schedule.seed, 0, epoch]).permutation(count)
    return orders[epoch][place * schedule.batch : (place + 1) * schedule.batch]


class _State:
    """All that a killed run needs to go on."""

    def __init__(self, network: nn.Module, optimiser: torch.optim.Optimizer, path: Path) -> None:
        self._network, self._optimiser, self._path = network, optimiser, path
        self.step = 0
        self.checks: list[tuple[int, float]] = []
        self.best: dict[str, Tensor] = {}
        if not path.exists():
            return
        header, arrays = load_arrays(path, _KIND, _VERSION)
        self.step, self.checks = header["step"], [tuple(check) for check in header["checks"]]
        parts: dict[str, dict[str, Tensor]] = {"best": self.best}
        for name, array in arrays.items():
            part, _, key = name.partition("/")
            parts.setdefault(part, {})[key] = torch.tensor(array).reshape(header["shapes"][name])
        network.load_state_dict(parts["weights"])
        moments = {int(part): found for part, found in parts.items() if part.isdigit()}
        optimiser.load_state_dict({**optimiser.state_dict(), "state": moments})

    def save(self) -> None:
        parts = {"weights": self._network.state_dict(), "best": self.best}
        parts |= self._optimiser.state_dict()["state"]
        arrays = {
            f"{part}/{key}": value.cpu().numpy()
            for part, found in parts.items()
            for key, value in found.items()
        }
        shapes = {name: array.shape for name, array in arrays.items()}
        header = {"step": self.step, "checks": self.checks, "shapes": shapes}
        flat = {name: array.reshape(-1) for name, array in arrays.items()}
        save_arrays(self._path, _KIND, _VERSION, header, flat)

    @property
    def stale_checks(self) -> int:
        errors = [error for _, error in self.checks]
        return len(errors) - 1 - errors.index(min(errors)) if errors else 0


def fit(
    network: nn.Module,
    count: int,
    loss: Loss,
    validate: Callable[[], float],
    schedule: Schedule,
    state_path: Path,
) -> list[tuple[int, float]]:
    """Train on ``count`` examples, and leave ``network`` at its lowest ``validate()``.

    Return each check's step and figure. The state is saved at each check and every minute.
    """
    optimiser = _optimiser(network, schedule)
    state = _State(network, optimiser, state_path)
    if state.step:
        log.info(f"resuming after step {state.step:,}")
    checks = {math.ceil(schedule.steps * (n + 1) / schedule.checks) for n in range(schedule.checks)}
    orders: dict[int, Any] = {}
    losses: list[float] = []
    began = logged = saved = time.monotonic()
    first = state.step
    while state.step < schedule.steps and state.stale_checks < schedule.patience:
        random = np.random.default_rng([schedule.seed, 1, state.step])
        torch.manual_seed(int(random.integers(2**62)))
        for group in optimiser.param_groups:
            group["lr"] = group["peak"] * schedule.share(state.step)
        network.train()
        value = loss(_batch(count, state.step, schedule, orders), random)
        optimiser.zero_grad()
        value.backward()
        if not nn.utils.clip_grad_norm_(network.parameters(), schedule.clip).isfinite():
            raise InputError(
                f"training diverged at step {state.step + 1}; lower rate and encoder_rate"
            )
        optimiser.step()
        state.step += 1
        losses.append(value.item())

        checked = ""
        if state.step in checks:
            network.eval()
            with torch.no_grad():
                error = float(validate())
            state.checks.append((state.step, error if math.isfinite(error) else 1e300))
            if not state.stale_checks:
                state.best = {k: v.cpu().clone() for k, v in network.state_dict().items()}
            checked = f", validation {error:.4f}" + " (best)" * (not state.stale_checks)
        now = time.monotonic()
        if checked or now - saved > SAVE_SECONDS:
            state.save()
            saved = now
        if checked or now - logged > LOG_SECONDS:
            left = (now - began) / (state.step - first) * (schedule.steps - state.step)
            log.info(
                f"step {state.step:,} of {schedule.steps:,}: loss {np.mean(losses):.4f}{checked}, "
                f"{timedelta(seconds=round(left))} left"
            )
            losses, logged = [], now
    if state.step < schedule.steps:
        log.info(f"stopped early: {schedule.patience} checks in a row brought no gain")
    network.load_state_dict(state.best)
    network.eval()
    return state.checks
