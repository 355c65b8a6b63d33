"""What a stage sees: the settings, and the outputs of the stages before it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd

from clipmill.engine.errors import InputError
from clipmill.storage.bundles import Bundle
from clipmill.storage.fingerprints import FileHashes
from clipmill.storage.shards import Row
from clipmill.storage.views import Views

if TYPE_CHECKING:
    from clipmill.engine.request import Request


class PendingError(Exception):
    """Raised while planning, on reading an output that is not computed yet. Holds the reason."""


class Failure(NamedTuple):
    reason: str
    permanent: bool
    attempts: int = 0


@dataclass
class ClipOutput:
    """All three are by clip id."""

    rows: dict[str, Row] = field(default_factory=dict)
    failures: dict[str, Failure] = field(default_factory=dict)
    pending: dict[str, str] = field(default_factory=dict)  # why each is yet to be computed


@dataclass
class JobOutput:
    """Both are by job name."""

    bundles: dict[str, Bundle] = field(default_factory=dict)
    pending: dict[str, str] = field(default_factory=dict)


class Run:
    def __init__(self, request: Request) -> None:
        self.store = store = request.store
        self.settings, self.forced = request.settings, request.forced
        self.views = {stage.name: request.views(stage) for stage in request.stages}
        self.hashes = FileHashes(store.root / "hashes.json")
        self.clip_outputs: dict[str, ClipOutput] = {}
        self.job_outputs: dict[str, JobOutput] = {}
        self.news: list[str] = []  # about this run alone, so not for the report
        self.notes: list[str] = []  # about the data and the results
        self._remembered: dict[object, Any] = {}

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the tables in memory when sent to a worker, which can read them itself."""
        return vars(self) | {"_remembered": {}}

    def once[T](self, name: object, make: Callable[[], T]) -> T:
        """Compute a value at most once in this run."""
        if name not in self._remembered:
            self._remembered[name] = make()
        value: T = self._remembered[name]
        return value

    def rows(self, stage: str) -> dict[str, Row]:
        """Return the row of every clip that a stage has not set aside."""
        output = self.clip_outputs[stage]
        if output.pending:
            raise PendingError(next(iter(output.pending.values())))
        return output.rows

    def bundle(self, stage: str, job: str | None = None) -> Bundle:
        output, job = self.job_outputs[stage], job or stage
        if job in output.pending:
            raise PendingError(output.pending[job])
        return output.bundles[job]

    def digest(self, stage: str, table: str) -> str:
        return self.bundle(stage).digests[f"{table}.parquet"]

    def table(self, stage: str, table: str) -> pd.DataFrame:
        """Return a table of a stage that has one job. Callers share it, so leave it unchanged."""
        path = self.bundle(stage).folder / f"{table}.parquet"
        return self.once(path, lambda: pd.read_parquet(path))

    def failures(self) -> pd.DataFrame:
        return failure_table({name: out.failures for name, out in self.clip_outputs.items()})

    def published_with(self, stage: str, inputs: dict[str, Any]) -> bool:
        """Say whether a per-clip stage was last published with these inputs."""
        record = Views(self.store).record(stage)
        return record is not None and inputs.items() <= record["state"]["inputs"].items()

    def file_digest(self, path: Path, setting: str) -> str:
        """Hash a file that a setting names."""
        try:
            return self.hashes.of(path)
        except OSError as error:
            raise InputError(f"{setting}: cannot read {path}: {error.strerror}.") from error


def failure_table(by_stage: dict[str, dict[str, Failure]]) -> pd.DataFrame:
    types = {"clip_id": "str", "stage": "str", "reason": "str", "permanent": "bool"}
    rows = sorted(
        (clip_id, stage, failure.reason, failure.permanent)
        for stage, failures in by_stage.items()
        for clip_id, failure in failures.items()
    )
    return pd.DataFrame(rows, columns=list(types)).astype(types)
