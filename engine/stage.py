"""The contract of a stage.

A stage declares what it reads as annotated fields: its `settings`, and the output of each stage
before it. From those it builds the inputs of each unit of work. The engine hashes the inputs into
a key, and calls `compute` with them if the key has no checkpoint.

`plan` imports every stage, so a stage imports torch and other slow libraries inside `compute`.
"""

import threading
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, dataclass_transform

import pandas as pd
import pyarrow as pa

from clipmill.engine.errors import InputError
from clipmill.engine.keys import Hasher
from clipmill.engine.output import ClipOutput, Failure, JobOutput, Output
from clipmill.engine.section import Section, Sections
from clipmill.storage.fingerprints import FileHashes
from clipmill.storage.shards import Row
from clipmill.storage.store import Store
from clipmill.storage.views import Views

import_lock = threading.RLock()
"""Hold it to import torch, scipy or what builds on them, which may fail to load in two threads."""


@dataclass(frozen=True)
class Context:
    """Where and how to compute. None of this changes a result, so none of it is in a key."""

    store: Store
    device: str
    workers: int | None
    force: bool  # whether the user has asked to recompute this stage


class Cost(NamedTuple):
    """A rough guess at one unit on two cores, until the workspace has measured its own."""

    seconds: float
    bytes: int


@dataclass_transform(kw_only_default=True, eq_default=False)
@dataclass(kw_only=True, eq=False)
class Stage(ABC):
    name: ClassVar[str]
    unit: ClassVar[str]
    version: ClassVar[int] = 1
    """Raise it whenever the same inputs would give another output."""
    tables: ClassVar[tuple[str, ...]] = ()
    revises: ClassVar[tuple[str, ...]] = ()
    """Those of its tables that take the place of an earlier stage's."""
    sort_by: ClassVar[tuple[str, ...]] = ("model", "clip_id")
    """Its tables are read in the order of those of these columns that they have."""
    runs_on_cluster: ClassVar[bool] = True

    settings: Section
    output: Output
    context: Context
    hashes: FileHashes
    views: Views
    messages: list[str] = field(default_factory=list)
    """For the user, about this run alone. Unlike `notes`, they are not in the report."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        dataclass(cls, kw_only=True, eq=False)

    @classmethod
    def is_idle(cls, settings: Sections) -> bool:
        """Say whether the settings ask nothing of it. It is then left out of runs and plans.

        Its readers get an empty output, and the stages that it reads are not run for its sake.
        """
        return False

    @cached_property
    def published(self) -> dict[str, Any]:
        """The `inputs` and `keys` with which the stage was last published, if it ever was."""
        record = self.views.record(self.name)
        return record["state"] if record else {}

    @cached_property
    def hasher(self) -> Hasher:
        return Hasher(self.hash_path)

    def hash_path(self, path: Path, name: str) -> object:
        """Return what stands in a key for a path among the inputs: a hash of the file's bytes."""
        try:
            return self.hashes.of(path)
        except OSError as error:
            raise InputError(f"{name}: cannot read {path}: {error.strerror}.") from error

    def check(self) -> None:  # noqa: B027
        """Refuse wrong settings and fetch what is needed. Only the first stage has run by then."""

    def release(self) -> None:  # noqa: B027
        """Free whatever `compute` keeps in memory between calls."""

    def notes(self) -> list[str]:
        """Return what the user should know about the finished stage's data."""
        return []

    def scores(self) -> list[dict[str, str]]:
        """Return rows for the table of scores that a run ends with."""
        return []


@dataclass(frozen=True)
class Result:
    """One clip's row."""

    values: dict[str, Any]  # each column as an Arrow array of one value
    digest: str  # a hash of what later stages read
    info: dict[str, Any] = field(default_factory=dict)  # small, and known without opening shards

    def table(self, clip_id: str) -> pa.Table:
        return pa.table({"clip_id": [clip_id], **self.values})


class Work[Inputs](NamedTuple):
    clip_id: str
    key: str
    inputs: Inputs


class ClipStage[Inputs, Shared](Stage):
    """Computes a row for each clip, from the clip's own inputs and those that all clips share.

    It starts on a clip as soon as the per-clip stage before it has finished that clip.
    Its rows form a table with the stage's name.
    """

    unit = "clip"
    subject: ClassVar[str] = "inputs"
    """What a clip's own inputs are called, as in "video changed"."""
    batch_size: ClassVar[int] = 64
    may_be_empty: ClassVar[bool] = False
    """Whether the run goes on when the stage ends with no row, and so with no table."""

    output: ClipOutput

    def clip_ids(self) -> Iterable[str]:
        """List the clips. Only a stage that reads no per-clip stage has to."""
        raise NotImplementedError

    def clips_from(self, finished: Iterable[str]) -> Iterable[str]:
        """List its own clips for some that the stage before has finished."""
        return finished

    @abstractmethod
    def inputs(self, clip_id: str) -> Inputs | Failure:
        """Return a row, or a dataclass, that holds all that is particular to a clip."""

    def parts(self) -> dict[str, Shared]:
        """Return the inputs that all clips share, which by default are the stage's settings.

        A stage may have several parts, each with its own columns and its own checkpoints.
        """
        settings: Any = self.settings
        return {self.name: settings}

    @staticmethod
    @abstractmethod
    def compute(
        batch: Sequence[Inputs], shared: Shared, context: Context
    ) -> Iterator[Result | Failure]:
        """Yield the outcome of each clip, in order."""

    def batches(self, work: Sequence[Work[Inputs]]) -> list[Sequence[Work[Inputs]]]:
        """Divide the work into tasks."""
        return [work[i : i + self.batch_size] for i in range(0, len(work), self.batch_size)]

    def workers(self) -> int:
        """Return how many batches one machine should compute at once."""
        return self.context.workers or 1

    def attempts(self, clip_id: str) -> int:
        """Return after how many runs a clip that keeps failing stops holding the rest back."""
        return 3

    def other_tables(self) -> dict[str, pd.DataFrame]:
        """Return each of `tables`, once every clip is finished."""
        return {}

    def is_intact(self, row: Row) -> bool:
        """Say whether whatever a row refers to outside its shard is still there."""
        return True

    def cost(self, shared: Shared) -> Cost:
        return Cost(0.05, 1000)


@dataclass(frozen=True)
class Job:
    name: str
    folder: Path  # to be filled; `TABLE.parquet` becomes part of that table
    resume_file: Path  # outlives a crash
    context: Context


class JobStage[Inputs](Stage):
    """Computes whole jobs: a table, a model or a file."""

    unit = "table"
    runs_in_plan: ClassVar[bool] = False
    """Whether it is so quick that `plan` computes it in a temporary folder, to see what follows."""
    exports: ClassVar[tuple[str, ...]] = ()
    """Files that are copied next to `tables/`."""
    editable: ClassVar[tuple[str, ...]] = ()
    """Those of them that users may have edited, in which case they are kept under another name."""

    output: JobOutput

    def jobs(self) -> list[list[str]]:
        """Return the names of the jobs, in groups. A job may read those of earlier groups."""
        return [[self.name]]

    @abstractmethod
    def inputs(self, job: str) -> Inputs:
        """Return a dataclass that holds all that a job reads."""

    @staticmethod
    @abstractmethod
    def compute(inputs: Inputs, job: Job) -> None: ...

    def waits_for_all_clips(self) -> str | None:
        """To be held back by clips with a temporary failure, return advice on how to go on."""
        return None

    def cost(self) -> Cost:
        return Cost(2, 10**6)
