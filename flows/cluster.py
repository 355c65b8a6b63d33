"""Running tasks on a Dask cluster whose workers share the workspace's file system.

A task goes on only while its run's token, a folder in the store's scratch space, exists. A run
that stops removes it, and so does the run after one that was killed.
"""

import socket
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import CancelledError
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from prefect.futures import PrefectFuture, wait

from clipmill.engine import progress
from clipmill.engine.errors import InputError, RunError
from clipmill.flows.executor import PrefectExecutor, named
from clipmill.flows.logs import logging_to_prefect
from clipmill.storage.store import Store

try:
    from distributed import KilledWorker
    from prefect_dask.task_runners import DaskTaskRunner
except ModuleNotFoundError as error:
    raise InputError("Setting dask_scheduler needs clipmill's `dask` extra. Install it.") from error

STOP_SECONDS = 20  # a task that waits for a worker would never answer


class ClusterExecutor(PrefectExecutor):
    def __init__(self, address: str, store: Store) -> None:
        self._address, self._store = address, store

    def map[T](self, tasks: Mapping[str, Callable[[], T]], workers: int) -> Iterator[T]:
        if not tasks:
            return
        with DaskTaskRunner(address=self._address) as self._runner, ExitStack() as self._held:
            self._connect()
            self._token = self._held.enter_context(self._store.scratch())
            try:
                yield from super().map(tasks, workers)
            except KilledWorker as error:
                raise RunError(
                    "One task was on several Dask workers as they died. They may be short of "
                    "memory: see their logs."
                ) from error
            except CancelledError as error:
                raise RunError(f"The Dask scheduler at {self._address} is gone.") from error

    def _connect(self) -> None:
        try:
            threads = self._runner.client.nthreads()
        except (OSError, ValueError) as error:
            raise InputError(
                f"Setting dask_scheduler: no Dask scheduler answers at {self._address}."
            ) from error
        if not threads:
            progress.log.warning("Waiting for a worker to join %s.", self._address)

    def _capacity(self, workers: int) -> int:
        return max(sum(self._runner.client.nthreads().values()), 1)

    def _submit[T](self, name: str, work: Callable[[], T]) -> PrefectFuture[T]:
        parameters = {"work": partial(_work, work, self._token)}
        future: PrefectFuture[T] = self._runner.submit(named(name), parameters)
        return future

    def _stop[T](self, running: list[PrefectFuture[T]]) -> None:
        self._held.close()
        wait(running, STOP_SECONDS)


def _work[T](work: Callable[[], T], token: Path) -> T:
    if not token.exists():
        raise RunError(
            f"The Dask worker on {socket.gethostname()} cannot see {token}. "
            "Every worker needs the workspace at the same path."
        )
    with logging_to_prefect(all_threads=False), progress.stopping_unless(token.exists):
        return work()
