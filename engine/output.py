"""What a stage hands to the stages after it. Each stage subclasses one of these two types."""

from collections.abc import Set
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from clipmill.engine.keys import Description
from clipmill.engine.section import Section
from clipmill.storage.bundles import Bundle
from clipmill.storage.shards import Row


class PendingError(Exception):
    """Raised while planning, on reading an output that is not computed yet. It holds the reason."""


class Failure(NamedTuple):
    """Why a clip is set aside. Unless the failure is permanent, the next run tries again."""

    reason: str
    permanent: bool = True
    attempts: int = 1  # 0 if the clip only waited for something else


@dataclass(frozen=True)
class File:
    """A file that a job has written. It stands in a key as its checksum."""

    path: Path
    digest: str

    def read_table(self) -> pd.DataFrame:
        return pd.read_parquet(self.path)


class Output:
    def __init__(self, stage: str, settings: Section) -> None:
        self.stage, self.settings = stage, settings
        self.notes: list[str] = []


class ClipOutput(Output):
    """A row for each clip. Most stages have one part, and `features` has one for each backbone."""

    def __init__(self, stage: str, settings: Section) -> None:
        super().__init__(stage, settings)
        self.parts: dict[str, Part] = {}
        self.failures: dict[str, Failure] = {}
        self.finished: list[str] = []  # the clips that have all their parts, as they get them

    def row(self, clip_id: str, part: str | None = None) -> Row:
        """Return the row of a finished clip, even while other clips are pending."""
        return self.parts[part or next(iter(self.parts))].rows[clip_id]

    def rows(self, part: str | None = None, among: Set[str] | None = None) -> dict[str, Row]:
        """Return by id the row of every clip, or of every one `among` some, not set aside."""
        wanted = [self.parts[part]] if part else list(self.parts.values())
        for each in wanted:
            for clip_id, reason in each.pending.items():
                if among is None or clip_id in among:
                    raise PendingError(reason)
        rows = wanted[0].rows if wanted else {}
        if among is None or rows.keys() <= among:
            return rows
        return {clip_id: row for clip_id, row in rows.items() if clip_id in among}

    def pending_count(self) -> int:
        return max((len(part.pending) for part in self.parts.values()), default=0)

    def pending(self) -> dict[str, str]:
        """Return the clips that lack any part, each with the reason."""
        return {i: reason for part in self.parts.values() for i, reason in part.pending.items()}


class Part(NamedTuple):
    inputs: Description  # what all its rows depend on
    rows: dict[str, Row]  # by clip id
    pending: dict[str, str]  # by clip id, why its row has yet to be computed


class JobOutput(Output):
    """A folder of files for each job. A stage's only job has the stage's name."""

    def __init__(self, stage: str, settings: Section) -> None:
        super().__init__(stage, settings)
        self.bundles: dict[str, Bundle] = {}
        self.pending: dict[str, str] = {}  # by job, why it has yet to be computed
        self._tables: dict[str, pd.DataFrame] = {}

    def bundle(self, job: str | None = None) -> Bundle:
        if reason := self.pending.get(job or self.stage):
            raise PendingError(reason)
        return self.bundles[job or self.stage]

    def file(self, name: str, job: str | None = None) -> File:
        bundle = self.bundle(job)
        return File(bundle.folder / name, bundle.digests[name])

    def files(self, name: str) -> dict[str, File]:
        """Return by job the file of this name that each has written."""
        return {job: self.file(name, job) for job in sorted([*self.bundles, *self.pending])}

    def table(self, name: str) -> pd.DataFrame:
        """Read `NAME.parquet`. Other stages share the table, so leave it unchanged."""
        if name not in self._tables:
            self._tables[name] = self.file(f"{name}.parquet").read_table()
        return self._tables[name]


def failure_table(by_stage: dict[str, dict[str, Failure]]) -> pd.DataFrame:
    types = {"clip_id": "str", "stage": "str", "reason": "str", "permanent": "bool"}
    rows = sorted(
        (clip_id, stage, failure.reason, failure.permanent)
        for stage, failures in by_stage.items()
        for clip_id, failure in failures.items()
    )
    return pd.DataFrame(rows, columns=list(types)).astype(types)
