"""Gathering clips into batches as the stage before finishes them."""

import time
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

from clipmill.engine.stage import Work
from clipmill.storage.shards import SMALL_ROWS

PATIENCE = 0.05  # the share of its time so far that an idle stage waits for a batch to fill

type Batch = Sequence[Work[Any]]


class ClipQueue:
    """Each batch costs a task and a shard, so a few clips wait briefly for more to arrive."""

    def __init__(self, divide: Callable[[Batch], list[Batch]]) -> None:
        self._divide = divide
        self._arrived: dict[str, list[Work[Any]]] = {}  # by part
        self._started = self._first_arrival = time.monotonic()
        self.batches: deque[tuple[str, Batch]] = deque()  # each with its part

    def __bool__(self) -> bool:
        return bool(self.batches or self._arrived)

    def add(self, part: str, work: Work[Any]) -> None:
        if not self._arrived:
            self._first_arrival = time.monotonic()
        self._arrived.setdefault(part, []).append(work)

    def form_batches(self, *, more_to_come: bool, idle: bool) -> None:
        now, count = time.monotonic(), max(map(len, self._arrived.values()), default=0)
        overdue = idle and now - self._first_arrival >= PATIENCE * (now - self._started)
        if more_to_come and (self.batches or (count < SMALL_ROWS and not overdue)):
            return
        for part, work in self._arrived.items():
            self.batches += [(part, batch) for batch in self._divide(work)]
        self._arrived = {}
