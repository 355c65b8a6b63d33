"""Reaching Prefect's API: the user's server, or one of our own on loopback."""

import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock
from prefect import get_client
from prefect.events.worker import EventsWorker
from prefect.exceptions import PrefectHTTPStatusError
from prefect.logging.handlers import APILogWorker
from prefect.settings import PREFECT_API_URL, get_current_settings, temporary_settings

from clipmill.tasks.errors import InputError, RunError

HOST = "127.0.0.1"


@contextmanager
def api(port: int | None = None) -> Iterator[str]:
    """Yield the address of the configured server, or else start one.

    On a given port it has the scheduler and the web pages. Without one it only records runs.
    """
    if url := get_current_settings().api.url:
        with get_client(sync_client=True) as client:
            unreachable = client.api_healthcheck()
        if not unreachable:
            yield url
            return
        if url != _address(port):
            raise InputError(
                f"No Prefect server answers at {url}. Start it, or unset PREFECT_API_URL "
                "(`prefect config unset PREFECT_API_URL`) to run without one."
            )
    with _own_server(port) as url, temporary_settings({PREFECT_API_URL: url}):
        try:
            yield url
        finally:  # send the last logs and task states while the server is still there
            APILogWorker.drain_all()
            EventsWorker.drain_all()


def _address(port: int | None) -> str:
    return f"http://{HOST}:{port}/api"


@contextmanager
def _own_server(port: int | None) -> Iterator[str]:
    """Serve Prefect's API from a thread.

    Prefect's own temporary server is a second process, which imports everything again and
    outlives a run that is killed.
    """
    import uvicorn
    from prefect.server.api.server import create_app

    home = get_current_settings().home
    home.mkdir(parents=True, exist_ok=True)
    trouble = (
        f"Prefect cannot write to its database in {home}. If the disk is full, free some space "
        "and run again: finished work is kept."
    )
    try:
        listener = socket.create_server((HOST, port or 0))
    except OSError as error:
        raise InputError(
            f"Port {port} is not free. Choose another with --port, or set PREFECT_API_URL "
            "to use the server that is there."
        ) from error
    with listener:
        app = create_app(ephemeral=port is None)
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=2))
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        try:
            with FileLock(home / "clipmill.lock"):  # two first runs must not both make a database
                thread.start()
                while not server.started:
                    if not thread.is_alive():
                        raise RunError(trouble)
                    time.sleep(0.02)
            yield _address(listener.getsockname()[1])
        except PrefectHTTPStatusError as error:
            if error.response.is_server_error:
                raise RunError(trouble) from error
            raise
        finally:
            server.should_exit = True
            if thread.is_alive():
                thread.join(timeout=10)
