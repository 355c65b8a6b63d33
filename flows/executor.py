"""Turning the pipeline's stages and shards into named Prefect task runs."""

from collections.abc import Callable, Iterator, Mapping
from queue import SimpleQueue
from typing import Any, TypeVar

from prefect import Task, task
from prefect.cache_policies import NO_CACHE
from prefect.futures import PrefectFuture, wait
from prefect.states import Failed
from prefect.utilities.annotations import quote

from clipmill.tasks import progress
from clipmill.tasks.errors import EXPLAINED

T = TypeVar("T")


# The workspace's files say what is done. Prefect's cache would hit after an output is deleted.
@task(cache_policy=NO_CACHE, persist_result=False)
def unit(work: Callable[[], Any]) -> Any:
    try:
        return work()
    except (*EXPLAINED, progress.StoppedError) as error:
        return Failed(message=str(error), data=error)  # fails the task without logging a traceback


def _named(name: str) -> Task[..., Any]:
    return unit.with_options(name=name.split()[0], task_run_name=name)


class PrefectExecutor:
    def call(self, name: str, work: Callable[[], T]) -> T:
        # Unquoted, Prefect would walk through every object that the work holds.
        result: T = _named(name)(quote(work))
        return result

    def map(self, tasks: Mapping[str, Callable[[], T]], workers: int) -> Iterator[T]:
        waiting = list(tasks.items())[::-1]
        running: list[PrefectFuture[T]] = []
        done: SimpleQueue[PrefectFuture[T]] = SimpleQueue()
        try:
            while waiting or running:
                while waiting and len(running) < workers:
                    name, work = waiting.pop()
                    running.append(_named(name).submit(quote(work)))
                    running[-1].add_done_callback(done.put)
                running.remove(future := done.get())
                yield future.result()
        finally:
            if running:  # the lock must not be freed while a task can still write
                progress.stop.set()
                wait(running)
