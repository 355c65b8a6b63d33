"""Where a later stage finds a clip's video."""

from dataclasses import dataclass
from pathlib import Path

from clipmill.engine.output import Failure
from clipmill.engine.section import Unkeyed
from clipmill.engine.stage import Result
from clipmill.media.frame_files import frame_files
from clipmill.storage.fingerprints import joint_signature, signature
from clipmill.storage.shards import Row
from clipmill.tasks.ingest.output import Window


@dataclass(frozen=True)
class VideoFile:
    download: Row  # which stands for the file's content and the window
    path: Unkeyed[Path]
    signature: Unkeyed[str | None]  # of the user's file when it was hashed

    @property
    def window(self) -> Window:
        """The clip's start and end in this file, which for a link holds little but the clip."""
        info = self.download.entry.info
        return info["start"], info["end"]

    def unless_changed(self, outcome: Result | Failure) -> Result | Failure:
        """What is read from a file that is being written must not be stored under its old hash."""
        if self.signature is None or self.signature == present_signature(self.path):
            return outcome
        return Failure("the file changed while it was being read", permanent=False)


def present_signature(path: Path) -> str | None:
    try:
        return joint_signature(frame_files(path)) if path.is_dir() else signature(path)
    except OSError:
        return None
