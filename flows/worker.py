"""A Prefect process worker that cancels its runs when it is interrupted."""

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
STOP_SECONDS = 40  # longer than the 30 seconds after which Prefect kills a cancelled run
MAX_RUNS = 8  # after an outage, every run that the schedule missed is due at once


class _CancellingWorker(ProcessWorker):
    """Prefect's ProcessWorker kills its runs as it exits, so they stay Running on the server."""

    @classmethod
    def __dispatch_key__(cls) -> str:
        """Register under a new key, so as not to replace ProcessWorker in Prefect's registry."""
        return "clipmill"

    def __init__(self, pool: str) -> None:
        super().__init__(pool, name=f"clipmill on {socket.gethostname()}", limit=MAX_RUNS)
        self._running: set[UUID] = set()

    async def run(self, flow_run: FlowRun, *args: Any, **kwargs: Any) -> ProcessWorkerResult:
        self._running.add(flow_run.id)
        try:
            return await super().run(flow_run, *args, **kwargs)
        finally:
            self._running.remove(flow_run.id)

    async def run_until_interrupted(self) -> None:
        polling = asyncio.create_task(self.start(printer=lambda _: None))
        try:
            await asyncio.shield(polling)
        except asyncio.CancelledError:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._cancel_runs(), STOP_SECONDS)
            polling.cancel()
            await polling

    async def _cancel_runs(self) -> None:
        cancelling: set[UUID] = set()
        while self._running:
            for run in self._running - cancelling:
                cancelling.add(run)
                await self.client.set_flow_run_state(run, Cancelling(message="The worker stopped."))
            await asyncio.sleep(0.1)


def run_worker(pool: str) -> None:
    """Start a pool's runs as they fall due, until interrupted."""
    with temporary_settings(set_defaults={PREFECT_WORKER_QUERY_SECONDS: POLL_SECONDS}):
        asyncio.run(_CancellingWorker(pool).run_until_interrupted())
