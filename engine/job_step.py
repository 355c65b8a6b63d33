"""Planning, computing and publishing a stage whose units are whole jobs."""

import shutil
import threading
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any

from clipmill.engine import progress
from clipmill.engine.request import Request
from clipmill.engine.run import JobOutput, PendingError, Run
from clipmill.engine.stage import Job, JobStage
from clipmill.engine.step import Counts, Executor, Step, changed_inputs
from clipmill.storage.atomic import replacing
from clipmill.storage.bundles import Bundle, Bundles, read_bundle, seal
from clipmill.storage.errors import explaining_full_disk
from clipmill.storage.fingerprints import digest, digest_file

# Training seeds torch's one generator, so a Dask worker with many threads still takes one job.
_one_job = threading.Lock()


class JobStep(Step):
    def __init__(self, stage: JobStage, run: Run, request: Request) -> None:
        super().__init__(stage, run, request)
        self._stage, self._bundles = stage, Bundles(run.store, stage.name)
        self._inputs: dict[str, dict[str, Any]] = {}
        self._computed = 0
        self.output = run.job_outputs[stage.name] = JobOutput()
        self._groups = stage.jobs(run)
        for group in self._groups:
            self._plan(group)

    def _key(self, name: str) -> str:
        return digest(name, self._inputs[name])

    def _plan(self, names: list[str]) -> None:
        for name in names:
            self.output.pending.pop(name, None)
            try:
                inputs = self._stage.inputs(self.run, name)
            except PendingError as pending:
                self.output.pending[name] = "forced" if self.forced else str(pending)
                continue
            self._inputs[name] = {"version": self._stage.version, **inputs}
            if not self.forced and (bundle := self._bundles.get(self._key(name))):
                self.output.bundles[name] = bundle
            else:
                self.output.pending[name] = self._reason(name)

    def _reason(self, name: str) -> str:
        if self.forced:
            return "forced"
        before = self.previous.get("inputs", {}).get(name)
        if before is None:
            return "new"
        return changed_inputs(before, self._inputs[name]) or "checkpoint missing"

    def reasons(self) -> Counter[str]:
        return Counter(self.output.pending.values())

    def counts(self) -> Counts:
        reused = len(self.output.bundles) - self._computed
        return Counts(self._computed + len(self.output.pending), reused, 0)

    def state(self) -> dict[str, Any]:
        return {"inputs": self._inputs, "keys": {name: self._key(name) for name in self._inputs}}

    def compute(self, executor: Executor) -> None:
        for group in self._groups:
            self._plan([name for name in group if name not in self._inputs])
            tasks = {
                f"{self._stage.name} {self._stage.unit} {name}": partial(
                    compute_job, self._stage, self.run, name, self._key(name)
                )
                for name in group
                if name in self.output.pending
            }
            for name in executor.map(tasks, workers=1):
                self._finish(name, self._bundles.folder(self._key(name)))
                self._computed += 1

    def preview(self, scratch: Path) -> None:
        """Compute the pending jobs outside the workspace, so that later stages can be planned."""
        for name in list(self.output.pending):
            folder = scratch / self._key(name)
            folder.mkdir()
            self._stage.compute(self.run, Job(name, folder, folder.with_suffix(".resume")))
            seal(folder)
            self._finish(name, folder)

    def _finish(self, name: str, folder: Path) -> None:
        bundle = read_bundle(folder)
        if bundle is None:
            raise FileNotFoundError(f"{folder} vanished during the run")
        self.output.bundles[name] = bundle
        del self.output.pending[name]

    def publish(self) -> None:
        bundles = self.output.bundles.values()
        tables: dict[str, dict[str, Path]] = {}
        for bundle in bundles:
            for table in self._stage.tables:
                if checksum := bundle.digests.get(f"{table}.parquet"):
                    tables.setdefault(table, {})[checksum] = bundle.folder / f"{table}.parquet"
        self.views.publish(self._stage.name, tables, [b.folder for b in bundles], self.state())
        for name in self._stage.exports:
            self._export(self.run.bundle(self._stage.name), name)

    def _export(self, bundle: Bundle, name: str) -> None:
        target = self.views.home / name
        found = digest_file(target) if target.exists() else None
        if found == bundle.digests[name]:
            return
        ours = (other.digests.get(name) for other in self._bundles.all())
        if found and name in self._stage.editable and found not in ours:
            kept = target.rename(target.with_stem(f"{target.stem}-edited-{found[:8]}"))
            self.run.news.append(f"Your edited {name} is kept as {kept}.")
        with replacing(target) as temporary:
            shutil.copyfile(bundle.folder / name, temporary)


def compute_job(stage: JobStage, run: Run, name: str, key: str) -> str:
    bundles = Bundles(run.store, stage.name)
    with _one_job, explaining_full_disk(run.store.workspace), bundles.writing(key) as folder:
        progress.check_stop()
        stage.compute(run, Job(name, folder, bundles.resume_file(key)))
    return name
