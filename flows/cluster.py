"""Running tasks on a Dask cluster whose workers share the workspace's file system.

A task goes on only while its token, a folder in the store's scratch space, exists. A run that
stops removes it, and so does the run after one that was killed.
"""

import pickle
import shutil
import socket
import threading
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from clipmill.engine.errors import InputError, RunError
from clipmill.engine.executor import Executor
from clipmill.engine.plugins import Plugin
from clipmill.engine.progress import log
from clipmill.engine.request import Request
from clipmill.engine.stage import import_lock
from clipmill.engine.stopping import POLL_SECONDS, StoppedError, stop_signal, stopped_by
from clipmill.flows.executor import named
from clipmill.flows.logs import logging_to_prefect

try:
    from distributed import Client, KilledWorker
    from prefect_dask.task_runners import DaskTaskRunner
except ModuleNotFoundError as error:
    raise InputError("Setting dask_scheduler needs clipmill's `dask` extra. Install it.") from error

STOP_SECONDS = 20  # a task that waits for a worker would never answer


@dataclass
class ClusterExecutor(Executor):
    request: Request

    @contextmanager
    def connect(self) -> Iterator[Executor]:
        address = self.request.settings.dask_scheduler
        with DaskTaskRunner(address=address) as runner, self.request.store.scratch() as scratch:
            (token := scratch / "token").mkdir()
            connection = _Connection(runner, token, self.request.registry.plugins)
            try:
                threads = connection.capacity(1)
            except (OSError, ValueError) as error:
                raise InputError(
                    f"Setting dask_scheduler: no Dask scheduler answers at {address}."
                ) from error
            if not threads:
                log.warning("Waiting for a worker to join %s.", address)
            yield connection


@dataclass
class _Connection(Executor):
    runner: DaskTaskRunner
    token: Path
    plugins: tuple[Plugin, ...]

    def capacity(self, workers: int) -> int:
        client: Client = self.runner.client
        return sum(client.nthreads().values())

    def call[T](self, name: str, work: Callable[[], T], after: Collection[str] = ()) -> T:
        remote = partial(_work, pickle.dumps(work), self.plugins, self.token)
        future, done = self.runner.submit(named(name), {"work": remote}), threading.Event()
        future.add_done_callback(lambda _: done.set())
        while not done.wait(POLL_SECONDS):
            if stop_signal().is_set():
                shutil.rmtree(self.token, ignore_errors=True)
                done.wait(STOP_SECONDS if self.capacity(1) else 0)
                raise StoppedError
        try:
            result: T = future.result()
        except KilledWorker as error:
            raise RunError(
                "One task was on several Dask workers as they died. They may be short of "
                "memory: see their logs."
            ) from error
        except CancelledError as error:
            raise RunError(f"The Dask scheduler at {self.runner.address} is gone.") from error
        return result


class _TokenRemoved(threading.Event):
    def __init__(self, token: Path) -> None:
        super().__init__()
        self._token = token

    def is_set(self) -> bool:
        return not self._token.exists()


def _work(pickled: bytes, plugins: tuple[Plugin, ...], token: Path) -> Any:
    """Run on a worker. The work can be unpickled only once its plug-ins are imported."""
    if not token.parent.exists():
        raise RunError(
            f"The Dask worker on {socket.gethostname()} cannot see {token}. "
            "Every worker needs the workspace at the same path."
        )
    with import_lock:
        for plugin in plugins:
            with plugin.explaining_errors():
                plugin.load()
        work = pickle.loads(pickled)
    with logging_to_prefect(all_threads=False), stopped_by(_TokenRemoved(token)):
        return work()
