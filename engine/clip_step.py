"""Planning, computing and publishing a stage whose unit is the clip."""

import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from clipmill.engine import progress
from clipmill.engine.errors import InputError
from clipmill.engine.request import Request
from clipmill.engine.run import ClipOutput, Failure, Run
from clipmill.engine.settings import Settings
from clipmill.engine.stage import ClipStage, Work, clip_key
from clipmill.engine.step import Counts, Executor, Step, changed_inputs
from clipmill.media.errors import ClipError
from clipmill.storage.atomic import read_json, write_json
from clipmill.storage.fingerprints import digest
from clipmill.storage.shards import Entry, Shards, latest_rows
from clipmill.storage.store import Store


class ClipStep(Step):
    def __init__(self, stage: ClipStage[Any], run: Run, request: Request) -> None:
        super().__init__(stage, run, request)
        self._stage, self._shards = stage, Shards(run.store, stage.name)
        self._inputs = {"version": stage.version, **stage.inputs(run)}
        self._failure_record = run.store.root / "failures" / f"{stage.name}.json"
        recorded = read_json(self._failure_record) or {}
        self._failed = {key: Failure(*failure) for key, failure in recorded.items()}
        self._keys: dict[str, str] = {}
        self._todo: dict[str, Work[Any]] = {}  # by key: clips with one content are computed once
        self._computed: set[str] = set()
        self.output = run.clip_outputs[stage.name] = ClipOutput()
        if source := run.clip_outputs.get(stage.reads[0]):
            self.output.pending |= source.pending
        self._load_shards()
        self._plan()

    def _load_shards(self) -> None:
        self._known = self._shards.all()
        rows = latest_rows(self._known).items()
        self._rows = {key: row for key, row in rows if self._stage.intact(row, self.run.store)}

    def _plan(self) -> None:
        shared, output = digest(self._inputs), self.output
        for work in self._stage.work(self.run):
            if not isinstance(work, Work):
                clip_id, error = work
                output.failures[clip_id] = Failure(error.reason, error.permanent)
                continue
            key = self._keys[work.clip_id] = clip_key(shared, work.content)
            failure = self._failed.get(key)
            if key in self._rows and not self.forced:
                output.rows[work.clip_id] = self._rows[key]
            elif failure and not self._is_retried(failure):
                output.failures[work.clip_id] = failure
            else:
                self._todo.setdefault(key, work)
                output.pending[work.clip_id] = self._reason(work.clip_id, key)

    def _is_retried(self, failure: Failure) -> bool:
        retry = self.request.retry
        return self.forced or retry == "all" or (retry == "temporary" and not failure.permanent)

    def _reason(self, clip_id: str, key: str) -> str:
        if self.forced:
            return "forced"
        if key in self._failed:
            return "failed before"
        before = self.previous.get("keys", {}).get(clip_id)
        if before is None:
            return "new"
        if before == key:
            return "checkpoint missing"
        reason = changed_inputs(self.previous["inputs"], self._inputs)
        return reason or f"{self._stage.subject} changed"

    def reasons(self) -> Counter[str]:
        return Counter(self.output.pending.values())

    def counts(self) -> Counts:
        computed = sum(self._keys[clip_id] in self._computed for clip_id in self.output.rows)
        reused = len(self.output.rows) - computed
        return Counts(computed + len(self.output.pending), reused, len(self.output.failures))

    def state(self) -> dict[str, Any]:
        output = self.output
        return {
            "inputs": self._inputs,
            "keys": {clip_id: row.entry.key for clip_id, row in output.rows.items()},
            "failures": {clip_id: list(failure) for clip_id, failure in output.failures.items()},
        }

    def compute(self, executor: Executor) -> None:
        if not self._todo:
            return
        stage, run = self._stage, self.run
        # Clips that keep failing go last, so that they cannot pause a host before the rest.
        attempts = Counter({key: failure.attempts for key, failure in self._failed.items()})
        keys = sorted(self._todo, key=attempts.__getitem__)
        batches = stage.batches([self._todo[key] for key in keys])
        tasks = {
            f"{stage.name} shard {number}/{len(batches)}": partial(
                compute_batch,
                stage,
                batch,
                [self._keys[work.clip_id] for work in batch],
                run.settings,
                run.store,
            )
            for number, batch in enumerate(batches, 1)
        }
        with progress.bar(stage.name, len(self._todo), "clips") as bar:
            finished = 0
            for outcomes in executor.map(tasks, stage.workers(run.settings)):
                self._record(outcomes)
                finished += len(outcomes)
                bar.advance(max(finished - bar.done, 0))  # for clips computed in other processes
        self._load_shards()
        for clip_id in self.output.pending:
            key = self._keys[clip_id]
            if key in self._rows:
                self.output.rows[clip_id] = self._rows[key]
            elif key in self._computed:
                raise FileNotFoundError(f"A shard in {self._shards.folder} vanished during the run")
            else:
                self.output.failures[clip_id] = self._failed[key]
        self.output.pending.clear()

    def _record(self, outcomes: dict[str, Failure | None]) -> None:
        changed = False
        for key, failure in outcomes.items():
            before = self._failed.pop(key, None)
            changed = changed or bool(before or failure)
            if failure:
                earlier = before.attempts if before else 0
                self._failed[key] = failure._replace(attempts=failure.attempts + earlier)
            else:
                self._computed.add(key)
        if changed:
            write_json(self._failure_record, self._failed)

    def waiting(self) -> int:
        attempts = self.run.settings.download.attempts
        return sum(not f.permanent and f.attempts < attempts for f in self.output.failures.values())

    def publish(self) -> None:
        if not self.output.rows:
            reasons = Counter(failure.reason for failure in self.output.failures.values())
            causes = "; ".join(f"{reason} ({n:,})" for reason, n in reasons.most_common(3))
            raise InputError(f"No clip is usable after {self._stage.name}: {causes}.")
        shards = self._shards.pack(self.output.rows, self._known)
        # Later stages then read from shards that `gc` keeps.
        packed = {row.entry.name: row for shard in shards for row in shard.rows()}
        self.output.rows = dict(sorted(packed.items()))
        files = {shard.path.stem: shard.path for shard in shards}
        name = self._stage.name
        self.views.publish(name, {name: files}, list(files.values()), self.state())


def compute_batch(
    stage: ClipStage[Any],
    batch: Sequence[Work[Any]],
    keys: Sequence[str],
    settings: Settings,
    store: Store,
) -> dict[str, Failure | None]:
    """Compute clips into new shards, and return by key why each failed, or None."""
    outcomes: dict[str, Failure | None] = {}
    # On a stop the shard still closes, which keeps the finished clips.
    with Shards(store, stage.name).writer() as writer, suppress(progress.StoppedError):
        for work, key, result in zip(
            batch, keys, stage.compute(batch, settings, store), strict=True
        ):
            if isinstance(result, ClipError):
                outcomes[key] = Failure(result.reason, result.permanent, int(result.attempted))
            else:
                entry = Entry(work.clip_id, key, result.digest, time.time_ns(), result.info)
                writer.add(entry, result.table(work.clip_id))
                outcomes[key] = None
            progress.advance(stage.name)
            progress.check_stop()
    progress.check_stop()
    return outcomes
