"""Running a flow from the command line, with the user's Prefect server or with none."""

import logging
import signal
import sys
from typing import Any

from prefect import Flow

from clipmill.engine.scheduler import Summary
from clipmill.flows.server import api


def run_flow(flow: Flow[..., Any], **parameters: Any) -> Summary:
    """Return the flow's summary, or raise what made it fail."""
    # Prefect passes SIGTERM on once the flow has stopped, and our server has yet to hear of that.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    logging.raiseExceptions = False  # or each log line that the server loses is reported
    with api():
        summary: Summary = flow(**parameters)
    return summary
