"""Running named pieces of work side by side."""

from collections.abc import Callable, Collection, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, ExitStack, nullcontext
from contextvars import copy_context
from typing import Any, Self

from clipmill.engine.stopping import stop_signal

MAX_THREADS = 4096  # a task on a cluster has a thread here that waits for it
POLL_SECONDS = 0.05


class Executor:
    """Calls work in this process. The flows' subclasses make each call a Prefect task run."""

    def connect(self) -> AbstractContextManager[Executor]:
        """Return the executor for one stage's tasks."""
        return nullcontext(self)

    def capacity(self, workers: int) -> int:
        """Return how many tasks may run at once, if one machine should run `workers`."""
        return workers

    def call[T](self, name: str, work: Callable[[], T], after: Collection[str] = ()) -> T:
        """Run work and wait for it. `after` names the earlier calls whose results it reads."""
        return work()


class TaskGroup[T]:
    """Tasks that run at once. If one fails, the whole run stops, and none outlives the group."""

    def __init__(self, executor: Executor) -> None:
        self._executor, self._connected = executor, False
        self._exits, self._threads = ExitStack(), ThreadPoolExecutor(MAX_THREADS)
        self.running: dict[Future[T], str] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: Any) -> None:
        if self.running:
            stop_signal().set()
        with self._exits:
            self._threads.shutdown()  # the lock must not be freed while a task can still write

    def has_room(self, workers: int) -> bool:
        return not self.running or len(self.running) < self._executor.capacity(workers)

    def start(self, name: str, work: Callable[[], T], after: Collection[str] = ()) -> Future[T]:
        if not self._connected:  # A stage with nothing to compute needs no cluster.
            self._executor = self._exits.enter_context(self._executor.connect())
            self._connected = True
        context = copy_context()
        task = self._threads.submit(lambda: context.run(self._executor.call, name, work, after))
        self.running[task] = name
        return task

    def finished(self, *others: Future[Any]) -> Iterator[Future[T]]:
        """Wait a moment for a task or any of the others to end, and yield the tasks that have."""
        wait([*self.running, *others], POLL_SECONDS, FIRST_COMPLETED)
        for task in [task for task in self.running if task.done()]:
            del self.running[task]
            yield task
