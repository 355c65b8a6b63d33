"""Bringing a workspace up to date: each stage is planned, computed and published in turn."""

import time
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from functools import partial
from importlib.metadata import version

from clipmill.engine import progress
from clipmill.engine.planner import plan_step
from clipmill.engine.progress import log
from clipmill.engine.published import Published
from clipmill.engine.request import FAILURES, Request, clip_stages
from clipmill.engine.run import Failure, Run, failure_table
from clipmill.engine.stage import JobStage, Stage
from clipmill.engine.step import Executor
from clipmill.storage.bundles import Bundles
from clipmill.storage.errors import explaining_full_disk
from clipmill.storage.fingerprints import digest_file, digest_table
from clipmill.storage.store import FORMAT, now
from clipmill.tasks.evaluate.headline import headline


@dataclass
class Summary:
    """What a run did, as `clipmill run --json` prints it."""

    stages: dict[str, dict[str, float]] = field(default_factory=dict)
    waiting: int = 0  # clips with a temporary failure
    held_back: list[str] = field(default_factory=list)  # stages that wait for those clips
    notes: list[str] = field(default_factory=list)
    scores: list[dict[str, str]] = field(default_factory=list)
    files: list[str] = field(default_factory=list)

    def waiting_note(self) -> str:
        note = f"{self.waiting:,} clips wait on a temporary failure; the next run tries them again."
        if not self.held_back:
            return note
        advice = " To go on without them, set train.allow_partial=true."
        return f"{note} Not run: {', '.join(self.held_back)}." + advice * (
            "features" in self.stages
        )


def execute(
    request: Request,
    executor: Executor,
    cluster: Executor | None = None,
    *,
    name: str = "a run",
    wait: bool = True,
) -> Summary:
    """Run the requested stages under the workspace's lock, and add the run to its history."""
    store, timeout = request.store, request.settings.lock_timeout_seconds if wait else 0
    with explaining_full_disk(store.workspace), store.locked(name, timeout, log.warning):
        progress.stop.clear()
        if store.format < FORMAT:
            from clipmill.tasks.download.migration import migrate

            migrate(store, request.own_settings)
        pipeline = Pipeline(request, executor, cluster or executor)
        entry = datetime.now(UTC).strftime("%Y%m%dT%H%M%S%f")
        # Only the names of overrides are kept, since a value may hold a password.
        about = {"name": name, "started": now(), "overrides": list(request.overrides)}
        about["clipmill"] = version("clipmill")

        def record(state: str) -> None:
            store.record_run(entry, {**about, "state": state, **asdict(pipeline.summary)})

        record("unfinished")
        try:
            for stage in request.stages:
                pipeline.advance(stage)
        except BaseException as error:
            with suppress(OSError):  # it would hide the first error
                record("failed" if isinstance(error, Exception) else "cancelled")
            raise
        if "evaluate" in pipeline.summary.stages and Published(request).has("metrics"):
            pipeline.summary.scores = headline(Published(request).table("metrics"))
        record("waiting" if pipeline.summary.waiting else "done")
        return pipeline.summary


class Pipeline:
    def __init__(self, request: Request, executor: Executor, cluster: Executor) -> None:
        self._request, self._executor, self._cluster = request, executor, cluster
        self._run = Run(request)
        self.summary = Summary()

    def advance(self, stage: Stage) -> None:
        summary = self.summary
        partial_set = summary.waiting and not self._run.settings.train.allow_partial
        if any(name in summary.held_back or self._is_empty(name) for name in stage.reads) or (
            partial_set and isinstance(stage, JobStage) and stage.needs_all_clips
        ):
            summary.held_back.append(stage.name)
        else:
            self._executor.call(stage.name, partial(self._update, stage))

    def _is_empty(self, name: str) -> bool:
        output = self._run.clip_outputs.get(name)
        return output is not None and not output.rows

    def _update(self, stage: Stage) -> None:
        run, started = self._run, time.monotonic()
        try:
            step = plan_step(stage, run, self._request)
        finally:
            run.hashes.save()
        step.compute(self._cluster if stage.spreads else self._executor)
        if stage is self._request.stages[0]:
            # With the clip list known and nothing published yet, every stage can object.
            preparing = time.monotonic()
            for later in self._request.stages:
                later.prepare(run)
            started += time.monotonic() - preparing
        self.summary.waiting += step.waiting()
        if not (self._is_empty(stage.name) and self.summary.waiting):
            step.publish()
            run.notes += stage.notes(run)
        self.summary.notes = run.news + run.notes
        if stage.name in run.clip_outputs:
            self._publish_failures()
        if isinstance(stage, JobStage):
            self.summary.files += [str(step.views.home / name) for name in stage.exports]
        counts, seconds = step.counts(), round(time.monotonic() - started, 2)
        self.summary.stages[stage.name] = {**counts._asdict(), "seconds": seconds}
        log.info("%s: %d computed, %d reused, %d set aside", stage.name, *counts)

    def _publish_failures(self) -> None:
        """Publish this run's failures, with the last known ones of stages it has not reached."""
        by_stage = {}
        for stage in clip_stages():
            if output := self._run.clip_outputs.get(stage.name):
                by_stage[stage.name] = output.failures
            elif record := self._request.views(stage).record(stage.name):
                known = record["state"]["failures"].items()
                by_stage[stage.name] = {clip_id: Failure(*f) for clip_id, f in known}
        table = failure_table(by_stage)
        bundles, key, file = Bundles(self._run.store, FAILURES), digest_table(table), "rows.parquet"
        if not bundles.get(key):
            with bundles.writing(key) as folder:
                table.to_parquet(folder / file, index=False)
        path = bundles.folder(key) / file
        tables = {FAILURES: {digest_file(path): path}}
        self._request.failure_views().publish(FAILURES, tables, [bundles.folder(key)], {})
