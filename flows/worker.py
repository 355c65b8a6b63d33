"""A process worker that stops its runs in good order when it is interrupted."""

import asyncio
import socket
from contextlib import suppress
from typing import Any
from uuid import UUID

from prefect.client.schemas.objects import FlowRun
from prefect.settings import PREFECT_WORKER_QUERY_SECONDS, temporary_settings
from prefect.states import Cancelling
from prefect.workers.process import ProcessWorker, ProcessWorkerResult

POLL_SECONDS = 2
STOP_SECONDS = 40  # Prefect kills a cancelled run after 30
MAX_RUNS = 8  # after an outage, every run that the schedule missed is due at once


class _Worker(ProcessWorker):
    """Prefect's own kills its runs as it exits, and leaves them Running on the server."""

    @classmethod
    def __dispatch_key__(cls) -> str:
        return "clipmill"  # or it would replace the process worker in Prefect's registry

    def __init__(self, pool: str) -> None:
        super().__init__(pool, name=f"clipmill on {socket.gethostname()}", limit=MAX_RUNS)
        self._active: set[UUID] = set()

    async def run(self, flow_run: FlowRun, *args: Any, **kwargs: Any) -> ProcessWorkerResult:
        self._active.add(flow_run.id)
        try:
            return await super().run(flow_run, *args, **kwargs)
        finally:
            self._active.remove(flow_run.id)

    async def work(self) -> None:
        polling = asyncio.create_task(self.start(printer=lambda _: None))
        try:
            await asyncio.shield(polling)
        except asyncio.CancelledError:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._cancel_runs(), STOP_SECONDS)
            polling.cancel()
            await polling

    async def _cancel_runs(self) -> None:
        told: set[UUID] = set()
        while self._active:
            for run in self._active - told:
                told.add(run)
                await self.client.set_flow_run_state(run, Cancelling(message="The worker stopped."))
            await asyncio.sleep(0.1)


def work(pool: str) -> None:
    """Start a pool's runs as they fall due, until interrupted."""
    with temporary_settings(set_defaults={PREFECT_WORKER_QUERY_SECONDS: POLL_SECONDS}):
        asyncio.run(_Worker(pool).work())
