"""Sending a run's log to Prefect, and its parameters with the secrets masked."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from prefect import Flow, State, get_run_logger

from clipmill.engine.errors import EXPLAINED
from clipmill.engine.progress import log
from clipmill.tasks.download.settings import SECRETS


def _without_explained_tracebacks(record: logging.LogRecord) -> bool:
    """Drop the traceback that a deployed run logs for an error whose message says it all."""
    return not (record.exc_info and isinstance(record.exc_info[1], EXPLAINED))


logging.getLogger("prefect.flow_runs").addFilter(_without_explained_tracebacks)


@contextmanager
def logging_to_prefect(*, all_threads: bool) -> Iterator[None]:
    """Copy clipmill's log lines into the log of the current flow run or task run."""
    run_logger, thread = get_run_logger(), threading.get_ident()

    class ForwardingHandler(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if all_threads or record.thread == thread:
                run_logger.log(record.levelno, record.getMessage())

    log.addHandler(handler := ForwardingHandler())
    try:
        yield
    finally:
        log.removeHandler(handler)


class SecretMaskingFlow(Flow[..., State[Any]]):
    """A flow that runs with its real `overrides`, while Prefect stores them with secrets masked."""

    def serialize_parameters(self, parameters: dict[str, Any]) -> dict[str, Any]:
        overrides = [_mask_secret(item) for item in parameters.get("overrides") or ()]
        return super().serialize_parameters(parameters | {"overrides": overrides})


def _mask_secret(override: str) -> str:
    key = override.partition("=")[0]
    return f"{key}=********" if key.strip().lower() in SECRETS else override
