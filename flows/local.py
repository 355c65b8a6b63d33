"""Running a flow from the command line, with the user's Prefect server or with none."""

import logging
import signal
import sys
from typing import Any

from prefect import Flow

from clipmill.engine.scheduler import Summary
from clipmill.flows.server import prefect_api


def run_flow(flow: Flow[..., Any], **parameters: Any) -> Summary:
    """Return the flow's summary, or raise what made it fail."""
    # Prefect stops the flow on SIGTERM and then raises the signal again. By default that would
    # kill the process before the last logs and states have reached the server.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    # Otherwise Prefect prints an error for each batch of log lines that it could not send.
    logging.raiseExceptions = False
    with prefect_api():
        summary: Summary = flow(**parameters)
    return summary
