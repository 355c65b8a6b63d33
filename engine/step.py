"""A step is one stage within one run: what it must compute, and why."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple, Protocol

from clipmill.engine.request import Request
from clipmill.engine.run import Run
from clipmill.engine.stage import Stage
from clipmill.storage.views import Views


class Executor(Protocol):
    """Runs named pieces of work. The flows give one that makes each a Prefect task run."""

    def call[T](self, name: str, work: Callable[[], T]) -> T:
        """Run work here and now."""

    def map[T](self, tasks: Mapping[str, Callable[[], T]], workers: int) -> Iterator[T]:
        """Run tasks anywhere, so many at once on a machine, and yield results as they come."""


class Counts(NamedTuple):
    computed: int
    reused: int
    failed: int


class Step(ABC):
    """Creating a step plans it, and leaves its outputs so far in the run."""

    def __init__(self, stage: Stage, run: Run, request: Request) -> None:
        self.stage, self.run, self.request = stage, run, request
        self.forced = stage.name in request.forced
        self.views = run.views[stage.name]

    @cached_property
    def published(self) -> dict[str, Any]:
        """The `state` with which the stage was last published."""
        record = self.views.record(self.stage.name)
        return record["state"] if record else {}

    @cached_property
    def previous(self) -> dict[str, Any]:
        """The state that explains what has changed. A new trial compares with the workspace's."""
        record = None if self.published else Views(self.run.store).record(self.stage.name)
        return record["state"] if record else self.published

    def is_current(self) -> bool:
        return not self.reasons() and self.state() == self.published

    def waiting(self) -> int:
        """Count the clips that hold training back with a temporary failure."""
        return 0

    @abstractmethod
    def state(self) -> dict[str, Any]:
        """Return, as JSON values, what the outputs so far were computed from."""

    @abstractmethod
    def reasons(self) -> Counter[str]:
        """Count the units that are yet to be computed, by cause."""

    @abstractmethod
    def counts(self) -> Counts: ...

    @abstractmethod
    def compute(self, executor: Executor) -> None: ...

    @abstractmethod
    def publish(self) -> None: ...


def changed_inputs(before: Mapping[str, Any], now: Mapping[str, Any]) -> str:
    """Say which inputs differ, or return an empty string."""
    names = [name for name in {**now, **before} if before.get(name) != now.get(name)]
    return f"{', '.join(names)} changed" if names else ""
