"""Bringing a workspace up to date under its lock, and recording the run in its history."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from datetime import UTC, datetime
from importlib.metadata import version
from pkgutil import resolve_name
from typing import Any

from clipmill.engine import history
from clipmill.engine.executor import Executor
from clipmill.engine.progress import log
from clipmill.engine.request import Request
from clipmill.engine.scheduler import Scheduler
from clipmill.engine.stopping import stopped_by
from clipmill.storage.errors import explaining_full_disk
from clipmill.storage.store import FORMAT, now

SWITCH_SECONDS = 0.0002


def execute(
    request: Request,
    executor: Executor,
    cluster: Executor | None = None,
    *,
    name: str = "a run",
    wait: bool = True,
) -> history.RunSummary:
    store, timeout = request.store, request.settings.lock_timeout_seconds if wait else 0
    with (
        explaining_full_disk(store.workspace),
        store.locked(name, timeout, log.warning),
        stopped_by(threading.Event()),
        _switching_threads_often(),
    ):
        if store.format < FORMAT:
            for migration in request.registry.migrations:
                resolve_name(migration)(store, request.own_settings)
            store.record_present_format()
        scheduler = Scheduler(request, executor, cluster or executor)
        entry = datetime.now(UTC).strftime("%Y%m%dT%H%M%S%f")
        number = history.next_run_number(store)
        about: dict[str, Any] = {
            "name": name,
            "started": now(),
            "clipmill": version("clipmill"),
            "overrides": list(request.overrides),  # only names, since a value may hold a password
            "settings": history.settings_used(request),
        }

        def record(state: str) -> history.RunSummary:
            summary = history.numbered(scheduler.summary(), number, request)
            if state in ("done", "waiting"):
                about["tables"] = history.tables_left(request, summary)
            store.record_run(entry, {**about, "state": state, **asdict(summary)})
            return summary

        record("unfinished")
        try:
            scheduler.run()
        except BaseException as error:
            with suppress(OSError):  # it would hide the first error
                record("failed" if isinstance(error, Exception) else "cancelled")
            raise
        return record("waiting" if scheduler.waiting() else "done")


@contextmanager
def _switching_threads_often() -> Iterator[None]:
    """A network takes the GIL back after each short call, and by default waits 5 ms for it.

    Beside a stage that runs plain Python, that makes extraction eight times as slow, not twice.
    """
    before = sys.getswitchinterval()
    sys.setswitchinterval(SWITCH_SECONDS)
    try:
        yield
    finally:
        sys.setswitchinterval(before)
