"""Carrying on while Prefect's API is unavailable.

Prefect retries an HTTP request that gets a 503, up to PREFECT_CLIENT_MAX_RETRIES times. It does
not retry the websocket that reports task runs, and it has no setting for that, so an outage would
leave a flow run's page without its tasks. Importing this module adds the missing retries.
"""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from typing import Any

from httpx import HTTPError
from prefect import get_run_logger
from prefect.artifacts import create_table_artifact
from prefect.events.clients import PrefectEventsClient
from prefect.exceptions import PrefectHTTPStatusError
from prefect.settings import get_current_settings
from websockets.exceptions import InvalidStatus

from clipmill.engine.errors import RunError

UNAVAILABLE = {HTTPStatus.BAD_GATEWAY, HTTPStatus.SERVICE_UNAVAILABLE}

_reconnect_once = PrefectEventsClient._reconnect
# This is counted across events, so that a lasting outage is not waited out again for each one.
_seconds_waited = 0


def is_unavailable(error: BaseException | None) -> bool:
    if isinstance(error, PrefectHTTPStatusError | InvalidStatus):
        return error.response.status_code in UNAVAILABLE
    return False


async def _reconnect_after_outage(self: PrefectEventsClient) -> None:
    """Try once a second, for as long as Prefect's retries of an HTTP request would take."""
    global _seconds_waited
    limit_seconds = 2 ** (get_current_settings().client.max_retries + 1)
    while True:
        try:
            await _reconnect_once(self)
        except InvalidStatus as error:
            if not is_unavailable(error) or _seconds_waited >= limit_seconds:
                raise
            _seconds_waited += 1
            await asyncio.sleep(1)
        else:
            _seconds_waited = 0
            return


PrefectEventsClient._reconnect = _reconnect_after_outage  # type: ignore[method-assign]


def try_table_artifact(rows: list[dict[str, Any]], key: str, description: str) -> None:
    """Show a table on the flow run's page. The work is done, so an API error is only a warning."""
    try:
        create_table_artifact(rows, key, description)
    except HTTPError as error:
        get_run_logger().warning("Prefect did not store the table %s: %s", key, error)


@contextmanager
def explaining_outage() -> Iterator[None]:
    """Replace the traceback of an outage that outlasted every retry with a message."""
    try:
        yield
    except Exception as error:
        # Prefect's check of the server's version wraps the HTTP error in a RuntimeError.
        if not (is_unavailable(error) or is_unavailable(error.__cause__)):
            raise
        raise RunError(
            f"Prefect's API at {get_current_settings().api.url} stayed unavailable through every "
            "retry. Run again when it is back: finished work is kept."
        ) from error
