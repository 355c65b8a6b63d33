"""Turning the pipeline's stages and shards into named Prefect task runs."""

from collections.abc import Callable, Iterator, Mapping
from queue import SimpleQueue
from typing import Any

from prefect import Task, task
from prefect.cache_policies import NO_CACHE
from prefect.futures import PrefectFuture, wait
from prefect.states import Cancelled, Failed
from prefect.transactions import CommitMode, transaction
from prefect.utilities.annotations import quote

from clipmill.engine import progress
from clipmill.engine.errors import EXPLAINED


# The workspace's files say what is done. Prefect's cache would hit after an output is deleted.
@task(cache_policy=NO_CACHE, persist_result=False)
def unit(work: Callable[[], Any]) -> Any:
    try:
        return work()
    except progress.StoppedError as error:
        return Cancelled(message="The run is stopping.", data=error)
    except EXPLAINED as error:
        return Failed(message=str(error), data=error)  # fails the task without logging a traceback


def named(name: str) -> Task[..., Any]:
    return unit.with_options(name=name.split()[0], task_run_name=name)


class _StaysHere:
    """Work that is not copied to a cluster, where Prefect sends a task's parent's arguments."""

    def __init__(self, work: Callable[[], Any]) -> None:
        self._work = work

    def __call__(self) -> Any:
        return self._work()

    def __reduce__(self) -> tuple[Any, ...]:
        return object, ()


class PrefectExecutor:
    """Runs tasks in this process's threads."""

    def call[T](self, name: str, work: Callable[[], T]) -> T:
        # Otherwise a stage that stops would show its finished shards, which stay, as RolledBack.
        with transaction(commit_mode=CommitMode.EAGER):
            state = named(name)(_StaysHere(work), return_state=True)
        result: T = state.result()  # a plain call would return a Failed state, and not raise
        return result

    def map[T](self, tasks: Mapping[str, Callable[[], T]], workers: int) -> Iterator[T]:
        waiting = list(tasks.items())[::-1]
        running: list[PrefectFuture[T]] = []
        done: SimpleQueue[PrefectFuture[T]] = SimpleQueue()
        try:
            while waiting or running:
                while waiting and len(running) < self._capacity(workers):
                    running.append(self._submit(*waiting.pop()))
                    running[-1].add_done_callback(done.put)
                running.remove(future := done.get())
                yield future.result()
        finally:
            if running:  # the lock must not be freed while a task can still write
                self._stop(running)

    def _capacity(self, workers: int) -> int:
        return workers

    def _submit[T](self, name: str, work: Callable[[], T]) -> PrefectFuture[T]:
        # Unquoted, Prefect would walk through every object that the work holds.
        return named(name).submit(quote(work))

    def _stop[T](self, running: list[PrefectFuture[T]]) -> None:
        progress.stop.set()
        wait(running)
