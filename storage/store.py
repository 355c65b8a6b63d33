"""A workspace's private folder: its format version, lock, scratch space and history."""

import os
import shutil
import socket
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from clipmill.storage.atomic import read_json, write_json
from clipmill.storage.errors import BusyError, WorkspaceError
from clipmill.storage.table_folders import is_table_file

FORMAT = 2
OUTPUTS = ("store", "tables", "trials", "sweeps", "report.html", "audit.html", "suggestions.csv")


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


@dataclass(frozen=True)
class Store:
    """Creating one writes nothing, and refuses a workspace of a later format."""

    workspace: Path

    def __post_init__(self) -> None:
        if self.format > FORMAT:
            raise WorkspaceError(
                f"{self.workspace} has format {self.format}, and this clipmill reads up to "
                f"format {FORMAT}. Upgrade clipmill to open it."
            )

    @property
    def format(self) -> int:
        record = read_json(self._format_record)
        return int(record["format"]) if record else FORMAT

    def record_present_format(self) -> None:
        write_json(self._format_record, {"format": FORMAT})

    @property
    def root(self) -> Path:
        return self.workspace / "store"

    @property
    def downloads(self) -> Path:
        """Files that may be the last copy of their content. A row's `info["file"]` names one."""
        return self.root / "downloads"

    @property
    def _format_record(self) -> Path:
        return self.root / "format.json"

    def check_vacant(self) -> None:
        """Refuse a folder in which a first run would write over the user's own files."""
        has_run = self._format_record.exists() or (self.root / "lock").exists()
        clips = self.workspace / "tables" / "clips"  # it outlasts a store that is deleted
        if has_run or clips.is_symlink() or any(map(is_table_file, clips.glob("*"))):
            return
        for path in (self.workspace / name for name in OUTPUTS):
            if path.is_file() or (path.is_dir() and any(path.iterdir())):
                raise WorkspaceError(
                    f"clipmill would write to {path}, which holds something else. "
                    "Move it, or give the workspace a folder of its own."
                )

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """Yield an empty folder on the store's file system, which is removed afterwards."""
        parent = self.root / "scratch"
        parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=parent) as folder:
            yield Path(folder)

    @contextmanager
    def locked(
        self, purpose: str, timeout_seconds: float, on_wait: Callable[[str], None]
    ) -> Iterator[None]:
        """Become the only writer. The system frees the lock when its process dies."""
        self.check_vacant()
        self.root.mkdir(exist_ok=True)
        lock, holder_record = FileLock(self.root / "lock"), self.root / "holder.json"
        try:
            lock.acquire(timeout=0)
        except Timeout:
            busy = f"{self.workspace} is in use by {read_json(holder_record) or 'another run'}"
            if timeout_seconds:
                on_wait(f"{busy}. Waiting up to {timeout_seconds:g} s.")
            try:
                lock.acquire(timeout=timeout_seconds)
            except Timeout:
                raise BusyError(f"{busy}.") from None
        try:
            # What a killed run left is freed first, in case the disk is full.
            shutil.rmtree(self.root / "scratch", ignore_errors=True)
            process = f"process {os.getpid()} on {socket.gethostname()}"
            with suppress(OSError):  # `gc` must get the lock on a full disk
                write_json(holder_record, f"{purpose} ({process}, since {now()})")
            if read_json(self._format_record) is None:
                self.record_present_format()
            yield
        finally:
            holder_record.unlink(missing_ok=True)
            lock.release()

    def record_run(self, name: str, record: dict[str, Any]) -> None:
        """Add a run to the history, or update it. Names sort by time."""
        write_json(self.root / "runs" / f"{name}.json", record)

    def history(self) -> Iterator[dict[str, Any]]:
        """Yield the recorded runs, newest first."""
        for path in sorted((self.root / "runs").glob("*.json"), reverse=True):
            if record := read_json(path):
                yield record
