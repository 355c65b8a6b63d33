"""Running a flow from the command line, with the user's Prefect server or with none."""

import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from filelock import FileLock
from prefect import Flow, get_client
from prefect.settings import PREFECT_API_URL, get_current_settings, temporary_settings

from clipmill.tasks.errors import InputError, RunError
from clipmill.tasks.pipeline import Summary


def run_flow(flow: Flow[..., Any], **parameters: Any) -> Summary:
    """Return the flow's summary, or raise what made it fail."""
    with _api():
        summary: Summary = flow(**parameters)
    return summary


@contextmanager
def _api() -> Iterator[None]:
    if url := get_current_settings().api.url:
        with get_client(sync_client=True) as client:
            if client.api_healthcheck():
                raise InputError(
                    f"No Prefect server answers at {url}. Start it, or unset PREFECT_API_URL "
                    "(`prefect config unset PREFECT_API_URL`) to run without one."
                )
        yield
    else:
        with _own_server() as url, temporary_settings({PREFECT_API_URL: url}):
            yield
            _flush()


def _flush() -> None:
    """Send the last logs and task states while the server is still there."""
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    APILogWorker.drain_all()
    EventsWorker.drain_all()


@contextmanager
def _own_server() -> Iterator[str]:
    """Serve Prefect's API on loopback from a thread.

    Prefect's own temporary server is a second process, which imports everything again and
    outlives a run that is killed.
    """
    import uvicorn
    from prefect.server.api.server import create_app

    home = get_current_settings().home
    home.mkdir(parents=True, exist_ok=True)
    config = uvicorn.Config(
        create_app(ephemeral=True), log_config=None, timeout_graceful_shutdown=2
    )
    server = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        with FileLock(home / "clipmill.lock"):  # two first runs must not both create the database
            thread.start()
            while not server.started:
                if not thread.is_alive():
                    raise RunError(f"Prefect cannot start with its database in {home}.")
                time.sleep(0.02)
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/api"
        finally:
            server.should_exit = True
            thread.join(timeout=10)
