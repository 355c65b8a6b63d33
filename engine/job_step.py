"""Planning, computing and publishing a stage whose units are whole jobs."""

import shutil
from collections import Counter
from collections.abc import Collection
from concurrent.futures import Future
from functools import partial
from pathlib import Path
from typing import Any

from clipmill.engine.errors import RunError
from clipmill.engine.executor import Executor, TaskGroup
from clipmill.engine.graph import Node
from clipmill.engine.keys import Description, changed_inputs
from clipmill.engine.memory import return_free_memory
from clipmill.engine.output import PendingError
from clipmill.engine.stage import Context, Cost, Job, JobStage
from clipmill.engine.step import Counts, Step
from clipmill.engine.stopping import call_interruptibly
from clipmill.storage.atomic import replacing
from clipmill.storage.bundles import Bundle, Bundles, read_bundle, seal
from clipmill.storage.errors import explaining_full_disk
from clipmill.storage.fingerprints import digest, digest_file


class JobStep(Step[JobStage[Any]]):
    def __init__(self, node: Node, stage: JobStage[Any]) -> None:
        super().__init__(node, stage)
        self.output, self._bundles = stage.output, Bundles(self.store, stage.name)
        self._inputs: dict[str, object] = {}  # of the jobs that are yet to be computed
        self._described: dict[str, Description] = {}
        self._computed = 0
        self._groups = stage.jobs()
        for group in self._groups:
            self._plan(group)

    def _key(self, name: str) -> str:
        return digest(name, self._described[name])

    def _plan(self, names: list[str]) -> None:
        for name in names:
            self.output.pending.pop(name, None)
            try:
                inputs = self.stage.inputs(name)
            except PendingError as pending:
                self.output.pending[name] = "forced" if self.forced else str(pending)
                continue
            self._described[name] = self.describe(inputs)
            if not self.forced and (bundle := self._bundles.get(self._key(name))):
                self.output.bundles[name] = bundle
            else:
                self.output.pending[name], self._inputs[name] = self._reason(name), inputs

    def _reason(self, name: str) -> str:
        if self.forced:
            return "forced"
        before = self.previous.get("inputs", {}).get(name)
        if before is None:
            return "new"
        return changed_inputs(before, self._described[name]) or "checkpoint missing"

    def reasons(self) -> Counter[str]:
        return Counter(self.output.pending.values())

    def counts(self) -> Counts:
        reused = len(self.output.bundles) - self._computed
        return Counts(self._computed + len(self.output.pending), reused, 0)

    def guessed_cost(self) -> Cost:
        each, jobs = self.stage.cost(), len(self.output.pending)
        return Cost(jobs * each.seconds, jobs * each.bytes)

    def state(self) -> dict[str, Any]:
        return {"inputs": self._described, "keys": {job: self._key(job) for job in self._described}}

    def compute(self, executor: Executor, source: Future[Any] | None) -> None:
        stage = self.stage
        for group in self._groups:
            self._plan([name for name in group if name not in self._described])
            waiting = [name for name in group if name in self.output.pending]
            with TaskGroup[str](executor) as tasks:
                while waiting or tasks.running:
                    while waiting and tasks.has_room(1):
                        name = waiting.pop(0)
                        job = type(stage), self._inputs.pop(name), name, self._key(name)
                        work = partial(compute_job, *job, stage.context)
                        tasks.start(f"{stage.name} {stage.unit} {name}", work)
                    for name in (task.result() for task in tasks.finished()):
                        self._finish(name, self._bundles.folder(self._key(name)))
                        self._computed += 1

    def preview(self, scratch: Path) -> None:
        """Compute the pending jobs outside the workspace, so that later stages can be planned."""
        for name, inputs in self._inputs.items():
            folder = scratch / self._key(name)
            folder.mkdir()
            job = Job(name, folder, folder.with_suffix(".resume"), self.stage.context)
            self.stage.compute(inputs, job)
            seal(folder)
            self._finish(name, folder)

    def _finish(self, name: str, folder: Path) -> None:
        bundle = read_bundle(folder)
        if bundle is None:
            raise FileNotFoundError(f"{folder} vanished during the run")
        self.output.bundles[name] = bundle
        del self.output.pending[name]

    def publish(self, revised: Collection[str]) -> None:
        bundles = self.output.bundles.values()
        tables: dict[str, dict[str, Path]] = {}
        for bundle in bundles:
            for table in self.stage.tables:
                if checksum := bundle.digests.get(f"{table}.parquet"):
                    tables.setdefault(table, {})[checksum] = bundle.folder / f"{table}.parquet"
        if bundles and (absent := [name for name in self.stage.tables if name not in tables]):
            raise RunError(f"No job of the {self.stage.name} stage wrote {absent[0]}.parquet.")
        uses = [bundle.folder for bundle in bundles]
        self.stage.views.publish(self.stage.name, tables, uses, self.state(), revised)
        for name in self.stage.exports:
            self._export(self.output.bundle(), name)

    def _export(self, bundle: Bundle, name: str) -> None:
        target = self.stage.views.home / name
        found = digest_file(target) if target.exists() else None
        if found == bundle.digests[name]:
            return
        ours = (other.digests.get(name) for other in self._bundles.all())
        if found and name in self.stage.editable and found not in ours:
            kept = target.rename(target.with_stem(f"{target.stem}-edited-{found[:8]}"))
            self.stage.messages.append(f"Your edited {name} is kept as {kept}.")
        with replacing(target) as temporary:
            shutil.copyfile(bundle.folder / name, temporary)


def compute_job(
    stage: type[JobStage[Any]], inputs: object, name: str, key: str, context: Context
) -> str:
    bundles = Bundles(context.store, stage.name)
    with explaining_full_disk(context.store.workspace), bundles.writing(key) as folder:
        job = Job(name, folder, bundles.resume_file(key), context)
        call_interruptibly(partial(stage.compute, inputs, job))
    return_free_memory()
    return name
