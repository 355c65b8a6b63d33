"""Planning, computing and publishing a stage whose unit is the clip."""

import math
import time
from collections import Counter
from collections.abc import Collection, Iterable
from concurrent.futures import Future
from functools import cache, partial
from typing import Any

from clipmill.engine import progress
from clipmill.engine.clip_batch import Outcomes, compute_batch
from clipmill.engine.clip_queue import Batch, ClipQueue
from clipmill.engine.errors import InputError
from clipmill.engine.executor import Executor, TaskGroup
from clipmill.engine.failures import KnownFailures, Retry
from clipmill.engine.graph import Node
from clipmill.engine.keys import changed_inputs, clip_key, merge
from clipmill.engine.output import ClipOutput, Failure, Part, PendingError
from clipmill.engine.stage import ClipStage, Cost, Work
from clipmill.engine.step import Counts, Step
from clipmill.engine.stopping import StoppedError, call_interruptibly, check_stop
from clipmill.storage.bundles import Bundles
from clipmill.storage.fingerprints import digest
from clipmill.storage.shards import Shards, joint_key, latest_rows


class ClipStep(Step[ClipStage[Any, Any]]):
    def __init__(
        self, node: Node, stage: ClipStage[Any, Any], follows: str | None, retry: Retry
    ) -> None:
        super().__init__(node, stage)
        self.output, self._shards = stage.output, Shards(self.store, stage.name)
        self._shared, self._blocked_by = {}, ""
        try:
            self._shared = stage.parts()
        except PendingError as pending:
            self._blocked_by = str(pending)
        parts = {name: Part(self.describe(each), {}, {}) for name, each in self._shared.items()}
        self.output.parts = parts
        self._digests = {name: digest(part.inputs) for name, part in parts.items()}
        self._inputs = merge(part.inputs for part in parts.values())
        rows = latest_rows(self._shards.all()).items()
        self._rows = {key: row for key, row in rows if stage.is_intact(row)}
        self._failures = KnownFailures(self.store, stage.name, "all" if self.forced else retry)
        self._queue = ClipQueue(self._divide)
        self._awaited: dict[str, list[str]] = {}  # the clips of each key, which is computed once
        self._tried: set[str] = set()  # keys
        self._computed: set[str] = set()  # keys
        self._taken = 0  # how many of the source's finished clips are planned
        self._source: ClipOutput | None = None
        for field, earlier in node.reads.items():
            if earlier == follows:
                self._source = getattr(stage, field)
        self._plan(self._new_clips() if self._source else stage.clip_ids())

    def _new_clips(self) -> Iterable[str]:
        new = self._source.finished[self._taken :] if self._source else []
        self._taken += len(new)
        return self.stage.clips_from(new)

    def assume_source_succeeds(self) -> None:
        """For `plan`: count as pending what follows from pending clips or pending shared inputs."""
        source = self._source
        if self._blocked_by:
            ready = self.stage.clips_from(source.finished) if source else self.stage.clip_ids()
            self.output.parts[self.stage.name] = Part(
                {}, {}, dict.fromkeys(ready, self._blocked_by)
            )
        for clip_id, reason in source.pending().items() if source else ():
            for part in self.output.parts.values():
                part.pending.update(dict.fromkeys(self.stage.clips_from([clip_id]), reason))

    def _plan(self, clip_ids: Iterable[str]) -> None:
        for clip_id in clip_ids if self._shared else ():
            if isinstance(inputs := self.stage.inputs(clip_id), Failure):
                self.output.failures[clip_id] = inputs
                continue
            content = self.stage.hasher.hash(inputs, self.stage.name)
            keys = {part: clip_key(shared, content) for part, shared in self._digests.items()}
            for part, key in keys.items():
                if not self._is_due(key):
                    self._settle(clip_id, part, key)
                    continue
                self.output.parts[part].pending[clip_id] = self._reason(clip_id, keys, key)
                if key not in self._awaited:
                    self._queue.add(part, Work(clip_id, key, inputs))
                self._awaited.setdefault(key, []).append(clip_id)

    def _is_due(self, key: str) -> bool:
        if key in self._tried or (key in self._rows and not self.forced):
            return False
        return self._failures.should_try(key)

    def _reason(self, clip_id: str, keys: dict[str, str], key: str) -> str:
        if self.forced:
            return "forced"
        if key in self._failures:
            return "failed before"
        before = self.previous.get("keys", {}).get(clip_id)
        if before is None:
            return "new"
        if before == joint_key(list(keys.values())):
            return "checkpoint missing"
        reason = changed_inputs(self.previous["inputs"], self._inputs)
        return reason or f"{self.stage.subject} changed"

    def _settle(self, clip_id: str, part: str, key: str) -> None:
        """Give a clip its row or its failure. If a forced attempt fails, the old row stays."""
        parts = self.output.parts
        parts[part].pending.pop(clip_id, None)
        if key in self._rows and clip_id not in self.output.failures:
            parts[part].rows[clip_id] = self._rows[key]
            if all(clip_id in each.rows for each in parts.values()):
                self.output.finished.append(clip_id)
        elif key not in self._rows:
            self.output.failures[clip_id] = self._failures[key]
            for each in parts.values():
                each.rows.pop(clip_id, None)

    def _divide(self, work: Batch) -> list[Batch]:
        # Clips that keep failing go last, so that they cannot hold up the rest.
        return self.stage.batches(sorted(work, key=lambda each: self._failures.attempts(each.key)))

    def compute(self, executor: Executor, source: Future[Any] | None) -> None:
        stage, queue, started, parts = self.stage, self._queue, 0, dict[Future[Outcomes], str]()
        workers = cache(partial(call_interruptibly, stage.workers))  # it may import torch
        with TaskGroup[Outcomes](executor) as tasks, progress.bar(stage.name, 0, "clips") as bar:
            while True:
                check_stop()
                awaited = [source] if source and not source.done() else []
                self._plan(self._new_clips())
                if not (awaited or queue or tasks.running):
                    break
                to_come = self._source.pending_count() if self._source else 0
                bar.total = len(self._tried) + len(self._awaited) + to_come * len(self._shared)
                while queue and tasks.has_room(workers()):
                    queue.form_batches(more_to_come=bool(awaited), idle=not tasks.running)
                    if not queue.batches:
                        break
                    (part, batch), started = queue.batches.popleft(), started + 1
                    total = started + len(queue.batches) + math.ceil(to_come / stage.batch_size)
                    work = partial(
                        compute_batch, type(stage), batch, self._shared[part], stage.context
                    )
                    parts[tasks.start(f"{stage.name} shard {started}/{total}", work)] = part
                idle, since = not tasks.running, time.monotonic()
                for task in tasks.finished(*awaited):
                    self._record(parts.pop(task), task.result())
                    bar.advance(max(len(self._tried) - bar.done, 0))  # for those of other processes
                self.idle_seconds += idle * (time.monotonic() - since)
        if source and source.exception():
            raise StoppedError

    def _record(self, part: str, outcomes: Outcomes) -> None:
        self._failures.record(outcomes)
        for key, outcome in outcomes.items():
            self._tried.add(key)
            if not isinstance(outcome, Failure):
                self._rows[key] = outcome
                self._computed.add(key)
            for clip_id in self._awaited.pop(key):
                self._settle(clip_id, part, key)

    def _keys(self, clip_id: str) -> list[str]:
        return [part.rows[clip_id].entry.key for part in self.output.parts.values()]

    def reasons(self) -> Counter[str]:
        return Counter(self.output.pending().values())

    def counts(self) -> Counts:
        output = self.output
        computed = sum(not self._computed.isdisjoint(self._keys(i)) for i in output.finished)
        reused = len(output.finished) - computed
        return Counts(computed + len(output.pending()), reused, len(output.failures))

    def guessed_cost(self) -> Cost:
        each = [
            (len(self.output.parts[name].pending), self.stage.cost(shared))
            for name, shared in self._shared.items()
        ]
        return Cost(sum(n * cost.seconds for n, cost in each), sum(n * c.bytes for n, c in each))

    def waiting(self) -> int:
        failures = self.output.failures.items()
        return sum(not f.permanent and f.attempts < self.stage.attempts(i) for i, f in failures)

    def state(self) -> dict[str, Any]:
        failures = sorted(self.output.failures.items())
        return {
            "inputs": self._inputs,
            "keys": {i: joint_key(self._keys(i)) for i in sorted(self.output.finished)},
            "failures": {clip_id: list(failure) for clip_id, failure in failures},
        }

    def publish(self, revised: Collection[str]) -> None:
        name, output = self.stage.name, self.output
        if not (output.finished or self.stage.may_be_empty):
            reasons = Counter(failure.reason for failure in output.failures.values())
            causes = "; ".join(f"{reason} ({n:,})" for reason, n in reasons.most_common(3))
            raise InputError(f"No clip is usable after {name}: {causes}.")
        wanted = {i: [part.rows[i] for part in output.parts.values()] for i in output.finished}
        shards = self._shards.pack(wanted, partial(progress.track, title=name, unit="rows"))
        # Later stages then read in id order, and from shards that `gc` keeps.
        packed = sorted((row.entry.name, row.parts()) for shard in shards for row in shard.rows())
        output.parts = {
            part: before._replace(rows={clip_id: rows[number] for clip_id, rows in packed})
            for number, (part, before) in enumerate(output.parts.items())
        }
        files = {shard.path.stem: shard.path for shard in shards}
        tables, uses = {name: files} if files else {}, list(files.values())
        for other, rows in self.stage.other_tables().items():
            bundle = Bundles(self.store, name).keep_table(rows)
            tables[other] = bundle.table_files()
            uses.append(bundle.folder)
        self.stage.views.publish(name, tables, uses, self.state(), revised)
