"""The frames stage."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from clipmill.engine.output import Failure
from clipmill.engine.section import Unkeyed
from clipmill.engine.stage import ClipStage, Context, Cost, Result
from clipmill.media.errors import ClipError
from clipmill.media.frame_files import frame_files
from clipmill.storage.fingerprints import digest, digest_bytes, joint_signature, signature
from clipmill.storage.shards import Row
from clipmill.tasks.download.output import DownloadOutput
from clipmill.tasks.frames.arrays import frame_columns
from clipmill.tasks.frames.output import FramesOutput
from clipmill.tasks.frames.settings import FrameSettings
from clipmill.tasks.ingest.output import IngestOutput


@dataclass(frozen=True)
class Video:
    download: Row  # which stands for the file's content and the window
    frames: int
    path: Unkeyed[Path]
    signature: Unkeyed[str | None]  # of the user's file when it was hashed


class Frames(ClipStage[Video, FrameSettings]):
    name = "frames"
    version = 3
    subject = "video"
    batch_size = 32

    settings: FrameSettings
    ingest: IngestOutput
    download: DownloadOutput
    output: FramesOutput

    def inputs(self, clip_id: str) -> Video:
        row = self.download.row(clip_id)
        count = 1 if clip_id in self.ingest.pretrain_clips else self.settings.count
        if path := self.ingest.origins[clip_id].path:
            return Video(row, count, path, self.hashes.signature_when_hashed(path))
        return Video(row, count, self.context.store.downloads / row.entry.info["file"], None)

    @staticmethod
    def compute(
        batch: Sequence[Video], shared: FrameSettings, context: Context
    ) -> Iterator[Result | Failure]:
        for video in batch:
            outcome = _sample(video, shared.size)
            if _has_changed(video):
                outcome = Failure("the file changed while it was being read", permanent=False)
            yield outcome

    def workers(self) -> int:
        return self.context.workers or os.cpu_count() or 1

    def attempts(self) -> int:
        return self.download.settings.attempts

    def cost(self, shared: FrameSettings) -> Cost:
        return Cost(0.05, 2 * shared.count * shared.size**2)


def _sample(video: Video, size: int) -> Result | Failure:
    from clipmill.media.sampling import sample
    from clipmill.media.thumbnails import background

    info = video.download.entry.info
    try:
        frames = sample(video.path, info["start"], info["end"], count=video.frames, size=size)
    except ClipError as error:
        return Failure(error.reason, error.permanent)
    pixels = frames.pixels
    values = {"seconds": pa.array([frames.seconds.tolist()], pa.list_(pa.float64()))}
    values |= frame_columns(pixels) | {"background": pa.array([background(pixels).tobytes()])}
    return Result(values, digest(digest_bytes(pixels.data), pixels.shape))


def _has_changed(video: Video) -> bool:
    """Frames of a file that is still being copied must not be stored under its earlier hash."""
    try:
        if video.path.is_dir():
            return joint_signature(frame_files(video.path)) != video.signature
        return video.signature is not None and signature(video.path) != video.signature
    except OSError:
        return True
