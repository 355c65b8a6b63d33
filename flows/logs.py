"""What Prefect gets to see of a run: its log, and its parameters without secrets."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from prefect import Flow, State, get_run_logger

from clipmill.engine.errors import EXPLAINED
from clipmill.engine.progress import log
from clipmill.tasks.download.settings import SECRETS


def _is_news(record: logging.LogRecord) -> bool:
    """A worker's engine follows a Failed state's message with the same error's traceback."""
    return not (record.exc_info and isinstance(record.exc_info[1], EXPLAINED))


logging.getLogger("prefect.flow_runs").addFilter(_is_news)


@contextmanager
def logging_to_prefect(*, all_threads: bool) -> Iterator[None]:
    """Copy our log into that of the current flow run or task run."""
    run_logger, thread = get_run_logger(), threading.get_ident()

    class Forward(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if all_threads or record.thread == thread:
                run_logger.log(record.levelno, record.getMessage())

    log.addHandler(handler := Forward())
    try:
        yield
    finally:
        log.removeHandler(handler)


class DiscreetFlow(Flow[..., State[Any]]):
    """A flow that is called with its `overrides` whole, and stored with their secrets masked."""

    def serialize_parameters(self, parameters: dict[str, Any]) -> dict[str, Any]:
        overrides = [_masked(item) for item in parameters.get("overrides") or ()]
        return super().serialize_parameters(parameters | {"overrides": overrides})


def _masked(override: str) -> str:
    key = override.partition("=")[0]
    return f"{key}=********" if key.strip().lower() in SECRETS else override
