"""The frame rates of videos, for lists that give times as frame numbers."""

from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from clipmill.tasks.ingest.folders import list_media
from clipmill.tasks.ingest.names import Names, without_thumbnails


@dataclass
class FrameRates:
    given: float | None
    folder: Path
    """Where the videos are."""

    def of(self, video: str) -> float | None:
        if self.given:
            return self.given
        path = self._files.find(video, str(self.folder)) or self._files.find(
            video.rpartition("/")[2], str(self.folder)
        )
        return _read_rate(self.folder / path) if path else None

    @cached_property
    def _files(self) -> Names:
        return Names(without_thumbnails(list_media(self.folder)))


def _read_rate(path: Path) -> float | None:
    from clipmill.media.errors import ClipError
    from clipmill.media.video import Video

    try:
        with path.open("rb") as file, closing(Video(file)) as video:
            return float(1 / (video.picture_ticks() * video.time_base))
    except ClipError, OSError:
        return None
