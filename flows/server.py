"""Connecting to Prefect's API: the user's server, or one that clipmill starts on loopback."""

import os
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import copy_context
from http import HTTPStatus
from urllib.request import getproxies, proxy_bypass

from filelock import FileLock
from prefect import get_client
from prefect.events.worker import EventsWorker
from prefect.exceptions import PrefectHTTPStatusError
from prefect.logging.handlers import APILogWorker
from prefect.settings import (
    PREFECT_API_AUTH_STRING,
    PREFECT_API_URL,
    PREFECT_CLIENT_MAX_RETRIES,
    PREFECT_SERVER_API_AUTH_STRING,
    PREFECT_SERVER_CORS_ALLOWED_ORIGINS,
    get_current_settings,
    temporary_settings,
)

from clipmill.engine.errors import InputError, RunError
from clipmill.engine.progress import log
from clipmill.flows.outages import explaining_outage, is_unavailable
from clipmill.flows.password import configured_password, password_file, stored_password

HOST = "127.0.0.1"


@contextmanager
def prefect_api(port: int | None = None) -> Iterator[str]:
    """Yield the API's address, after starting a server unless PREFECT_API_URL names one.

    With a port, that server has the scheduler and the web pages. Without one it only records runs.
    """
    if url := get_current_settings().api.url:
        with explaining_outage():
            if _is_running(url):
                yield url
                return
        if url != _api_url(port):
            raise InputError(
                f"No Prefect server answers at {url}. Start it, or unset PREFECT_API_URL "
                "(`prefect config unset PREFECT_API_URL`) to run without one."
            )
    with (
        _password_protection(),
        _server_thread(port) as url,
        temporary_settings({PREFECT_API_URL: url}),
        explaining_outage(),
    ):
        try:
            yield url
        finally:  # Send the last logs and task states before the server stops.
            APILogWorker.drain_all()
            EventsWorker.drain_all()


def _is_running(url: str) -> bool:
    with get_client(sync_client=True) as client:
        with temporary_settings({PREFECT_CLIENT_MAX_RETRIES: 0}):
            if is_unavailable(client.api_healthcheck()):  # Prefect's retries are silent.
                log.warning("Prefect's API at %s is unavailable. Waiting for it.", url)
        if failure := client.api_healthcheck():
            if is_unavailable(failure):
                raise failure
            return False
        try:
            client.hello()  # Unlike the health check, this needs the password.
        except PrefectHTTPStatusError as error:
            if error.response.status_code == HTTPStatus.UNAUTHORIZED:
                raise InputError(
                    f"The Prefect server at {url} wants its password in PREFECT_API_AUTH_STRING. "
                    f"The password of `clipmill serve` is in {password_file()}."
                ) from None
    return True


@contextmanager
def _password_protection() -> Iterator[None]:
    """Give our own server a password, and refuse calls from other sites' pages.

    Loopback is open to every user of the machine and to every page in their browsers, and whoever
    can reach the API can have a worker run any command. A server that only records one run needs
    this too, since it shares its database with `clipmill serve`.
    """
    get_current_settings().home.mkdir(parents=True, exist_ok=True)
    password = configured_password() or stored_password()
    with temporary_settings(
        {PREFECT_SERVER_API_AUTH_STRING: password, PREFECT_API_AUTH_STRING: password},
        set_defaults={PREFECT_SERVER_CORS_ALLOWED_ORIGINS: ""},
    ):
        yield


def _api_url(port: int | None) -> str:
    return f"http://{HOST}:{port}/api"


def _bypass_proxy(port: int) -> None:
    """A proxy named in HTTP_PROXY cannot reach our loopback port, and would answer 503 for it."""
    if not proxy_bypass(address := f"{HOST}:{port}"):
        os.environ["no_proxy"] = f"{address},{getproxies().get('no', '')}".rstrip(",")


@contextmanager
def _server_thread(port: int | None) -> Iterator[str]:
    """Serve Prefect's API from a thread, and yield its address.

    Prefect's own temporary server is a second process, which imports everything again and
    outlives a run that is killed.
    """
    import uvicorn
    from prefect.server.api.server import create_app

    home = get_current_settings().home
    database_error = RunError(
        f"Prefect cannot write to its database in {home}. Another program may have locked it, or "
        "the disk may be full. Fix that and run again: finished work is kept."
    )
    try:
        listener = socket.create_server((HOST, port or 0))
    except OSError as error:
        raise InputError(
            f"Port {port} is not free. Choose another with --port, or set PREFECT_API_URL "
            "to use the server that is there."
        ) from error
    with listener:
        _bypass_proxy(bound_port := listener.getsockname()[1])
        app = create_app(ephemeral=port is None)
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=2))
        # The thread gets a copy of the context, which holds Prefect's settings and so the password.
        thread = threading.Thread(
            target=server.run, args=([listener],), daemon=True, context=copy_context()
        )
        try:
            # The lock keeps two first runs from both creating the database.
            with FileLock(home / "clipmill.lock"):
                thread.start()
                while not server.started:
                    if not thread.is_alive():
                        raise database_error
                    time.sleep(0.02)
            yield _api_url(bound_port)
        except PrefectHTTPStatusError as error:
            if error.response.status_code == HTTPStatus.INTERNAL_SERVER_ERROR:
                raise database_error from error
            raise
        finally:
            server.should_exit = True
            if thread.is_alive():
                thread.join(timeout=10)
