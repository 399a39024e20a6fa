"""A pool of Ray actors that outlives the loss of some, and costs the driver one call a shard.

Ray's own restarts would leave a shard waiting for its actor, for which a cluster that has lost a
machine has no room. So the shard goes to whichever actor is free.
"""

from __future__ import annotations

import logging
from collections import Counter, deque
from collections.abc import Callable, Generator, Sequence
from typing import Any

log = logging.getLogger(__name__)

RETRIES = 5


def in_pool(
    ray: Any, start: Callable[[], Any], size: int, shards: Sequence[Any]
) -> Generator[tuple[int, Any], None, None]:
    """Each shard's place and ``actor.do(shard)``, as they finish. ``start`` makes an actor."""
    waiting, left = deque(range(len(shards))), len(shards)
    idle: list[Any] = []
    # The actor of each call, and its shard's place, which is None while the actor starts.
    busy: dict[Any, tuple[Any, int | None]] = {}
    losses: Counter[int | None] = Counter()
    try:
        while left:
            while len(idle) + len(busy) < min(size, left):
                actor = start()
                busy[actor.ready.remote()] = actor, None
            while idle and waiting:
                actor, next_up = idle.pop(), waiting.popleft()
                busy[actor.do.remote(shards[next_up])] = actor, next_up
            [call], _ = ray.wait(list(busy))
            actor, place = busy.pop(call)
            idle.append(actor)
            try:
                result = ray.get(call)
            except (ray.exceptions.RayActorError, ray.exceptions.ObjectLostError) as error:
                ray.kill(idle.pop())
                losses[place] += 1
                if losses[place] > RETRIES * (size if place is None else 1):
                    raise
                log.info(f"a Ray actor was lost ({type(error).__name__}); its work is done again")
                waiting.extendleft([] if place is None else [place])
                continue
            if place is not None:
                left -= 1
                yield place, result
    except ray.exceptions.RayError as error:
        raise OSError(f"Ray could not finish the run: {error}") from None
    finally:
        for actor in [*idle, *(actor for actor, _ in busy.values())]:
            ray.kill(actor)
