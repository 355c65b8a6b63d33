"""A step is one stage within one run: what it must compute, and why."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection
from concurrent.futures import Future
from functools import cached_property
from typing import Any, NamedTuple

from clipmill.engine.executor import Executor
from clipmill.engine.graph import Node
from clipmill.engine.keys import Description
from clipmill.engine.stage import Cost, Stage
from clipmill.storage.views import Views


class Counts(NamedTuple):
    computed: int
    reused: int
    failed: int


class Step[S: Stage](ABC):
    """Creating a step plans it, and puts what is computed already into the stage's output."""

    def __init__(self, node: Node, stage: S) -> None:
        self.node, self.stage = node, stage
        self.store, self.forced = stage.context.store, stage.context.force
        self.idle_seconds = 0.0  # spent waiting for the stage before

    def describe(self, inputs: object) -> Description:
        """Return all that goes into a key: the inputs, and the code that computes from them."""
        code: Description = {"version": self.stage.version}
        if self.node.plugin.digest:
            code["plug-in"] = self.node.plugin.digest
        return code | self.stage.hasher.describe(inputs)

    @cached_property
    def previous(self) -> dict[str, Any]:
        """The state that explains what has changed. A new trial compares with the workspace's."""
        record = None if self.stage.published else Views(self.store).record(self.stage.name)
        return record["state"] if record else self.stage.published

    def is_current(self) -> bool:
        return not self.reasons() and self.state() == self.stage.published

    def waiting(self) -> int:
        """Count the clips that hold later stages back with a temporary failure."""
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
    def guessed_cost(self) -> Cost:
        """Return the stage's guess at all the units that are yet to be computed."""

    @abstractmethod
    def compute(self, executor: Executor, source: Future[Any] | None) -> None:
        """`source` is the task of the stage that this one follows, which may still be running."""

    @abstractmethod
    def publish(self, revised: Collection[str]) -> None:
        """`revised` names those of its tables that a later stage has taken over."""
