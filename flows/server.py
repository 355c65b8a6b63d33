"""Reaching Prefect's API: the user's server, or one of our own on loopback."""

import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import copy_context
from http import HTTPStatus

from filelock import FileLock
from prefect import get_client
from prefect.events.worker import EventsWorker
from prefect.exceptions import PrefectHTTPStatusError
from prefect.logging.handlers import APILogWorker
from prefect.settings import (
    PREFECT_API_AUTH_STRING,
    PREFECT_API_URL,
    PREFECT_SERVER_API_AUTH_STRING,
    PREFECT_SERVER_CORS_ALLOWED_ORIGINS,
    get_current_settings,
    temporary_settings,
)

from clipmill.engine.errors import InputError, RunError
from clipmill.flows.password import chosen_password, password_file, stored_password

HOST = "127.0.0.1"


@contextmanager
def api(port: int | None = None) -> Iterator[str]:
    """Yield the address of the configured server, or else start one.

    On a given port it has the scheduler and the web pages. Without one it only records runs.
    """
    if url := get_current_settings().api.url:
        if _answers(url):
            yield url
            return
        if url != _address(port):
            raise InputError(
                f"No Prefect server answers at {url}. Start it, or unset PREFECT_API_URL "
                "(`prefect config unset PREFECT_API_URL`) to run without one."
            )
    with _closed(), _own_server(port) as url, temporary_settings({PREFECT_API_URL: url}):
        try:
            yield url
        finally:  # send the last logs and task states while the server is still there
            APILogWorker.drain_all()
            EventsWorker.drain_all()


def _answers(url: str) -> bool:
    with get_client(sync_client=True) as client:
        if client.api_healthcheck():
            return False
        try:
            client.hello()  # unlike the health check, this needs the password
        except PrefectHTTPStatusError as error:
            if error.response.status_code == HTTPStatus.UNAUTHORIZED:
                raise InputError(
                    f"The Prefect server at {url} wants its password in PREFECT_API_AUTH_STRING. "
                    f"That of `clipmill serve` is in {password_file()}."
                ) from None
    return True


@contextmanager
def _closed() -> Iterator[None]:
    """Give our own server a password, and let no other site's page call it.

    Loopback is open to every user of the machine and to every page in their browsers, and whoever
    can reach the API can have a worker run any command. A server that only records one run needs
    this too, since it shares its database with `clipmill serve`.
    """
    get_current_settings().home.mkdir(parents=True, exist_ok=True)
    password = chosen_password() or stored_password()
    with temporary_settings(
        {PREFECT_SERVER_API_AUTH_STRING: password, PREFECT_API_AUTH_STRING: password},
        set_defaults={PREFECT_SERVER_CORS_ALLOWED_ORIGINS: ""},
    ):
        yield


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
        # Prefect's settings live in the context, where its websockets look for the password.
        thread = threading.Thread(
            target=server.run, args=([listener],), daemon=True, context=copy_context()
        )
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
