"""The contract of a stage. It says what its units are and computes them; it never checkpoints.

A stage's module is imported for every `plan`, so it imports torch and the like inside `compute`.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import pyarrow as pa

from clipmill.engine.run import Run
from clipmill.engine.settings import Settings
from clipmill.media.errors import ClipError
from clipmill.storage.fingerprints import digest
from clipmill.storage.shards import Row
from clipmill.storage.store import Store


class Cost(NamedTuple):
    """A rough guess at one unit on two cores, until the workspace has measured its own."""

    seconds: float
    bytes: int


class Stage(ABC):
    name: ClassVar[str]
    unit: ClassVar[str]
    version: ClassVar[int] = 1
    """Raise it whenever the same inputs would give another output."""
    reads: ClassVar[tuple[str, ...]] = ()
    """The stages whose outputs it reads."""
    uses: ClassVar[tuple[str, ...]] = ()
    """The settings, or whole sections, that can change its output."""
    tables: ClassVar[tuple[str, ...]] = ()
    spreads: ClassVar[bool] = True
    """Whether its tasks go to the cluster, if there is one."""

    def prepare(self, run: Run) -> None:  # noqa: B027
        """Refuse wrong settings and fetch what is needed, after ingest and before long work."""

    def notes(self, run: Run) -> list[str]:
        """Return what the user should hear about the finished stage."""
        return []

    def cost(self, run: Run) -> Cost:
        return Cost(2, 10**6)


@dataclass(frozen=True)
class Work[P]:
    """One clip's share of a stage."""

    clip_id: str
    content: str  # a hash of all that is particular to this clip
    payload: P  # what `compute` needs; not part of the key


def clip_key(inputs_digest: str, content: str) -> str:
    return digest(inputs_digest, content)


@dataclass(frozen=True)
class Result:
    values: dict[str, Any]  # each column as an Arrow array of one value
    digest: str  # a hash of what later stages read
    info: dict[str, Any] = field(default_factory=dict)  # small, and known without opening shards

    def table(self, clip_id: str) -> pa.Table:
        return pa.table({"clip_id": [clip_id], **self.values})


class ClipStage[P](Stage):
    """Computes one row for each clip. Its table has the stage's name."""

    unit = "clip"
    subject: ClassVar[str]
    """What `Work.content` stands for, as in "video changed"."""
    batch_clips: ClassVar[int] = 64

    def inputs(self, run: Run) -> dict[str, Any]:
        """Return, by name, what the value of every row depends on."""
        return run.settings.pick(*self.uses)

    @abstractmethod
    def work(self, run: Run) -> Iterator[Work[P] | tuple[str, ClipError]]:
        """Yield each clip's work, or its id with the reason why there can be none."""

    @abstractmethod
    def compute(
        self, batch: Sequence[Work[P]], settings: Settings, store: Store
    ) -> Iterator[Result | ClipError]:
        """Yield the outcome of each clip, in order."""

    def batches(self, work: Sequence[Work[P]]) -> list[Sequence[Work[P]]]:
        """Cut the work into tasks."""
        return [work[i : i + self.batch_clips] for i in range(0, len(work), self.batch_clips)]

    def workers(self, settings: Settings) -> int:
        """Return how many batches one machine should compute at once."""
        return settings.workers or 1

    def intact(self, row: Row, store: Store) -> bool:
        """Say whether whatever a row refers to outside its shard is still there."""
        return True


@dataclass(frozen=True)
class Job:
    name: str
    folder: Path  # to be filled; `TABLE.parquet` becomes part of that table
    resume_file: Path  # outlives a crash


class JobStage(Stage):
    """Computes whole jobs: a table, a model or a file."""

    unit = "table"
    previewed: ClassVar[bool] = False
    """Whether it is so quick that `plan` runs it aside, to see what follows."""
    needs_all_clips: ClassVar[bool] = False
    """Whether it waits while clips are waiting on a temporary failure."""
    exports: ClassVar[tuple[str, ...]] = ()
    """Files that are copied next to `tables/`."""
    editable: ClassVar[tuple[str, ...]] = ()
    """Those of them that users may have edited, in which case they are kept under another name."""

    def jobs(self, run: Run) -> list[list[str]]:
        """Return the names of the jobs, in groups. A job may read those of earlier groups."""
        return [[self.name]]

    @abstractmethod
    def inputs(self, run: Run, name: str) -> dict[str, Any]:
        """Return, by name, all that a job's output depends on."""

    @abstractmethod
    def compute(self, run: Run, job: Job) -> None: ...
