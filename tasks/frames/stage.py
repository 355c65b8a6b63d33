"""The frames stage."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from clipmill.engine.run import Run
from clipmill.engine.settings import Settings
from clipmill.engine.stage import ClipStage, Cost, Result, Work
from clipmill.media.errors import ClipError
from clipmill.storage.fingerprints import digest, digest_bytes, signature
from clipmill.storage.store import Store
from clipmill.tasks.arrays import frame_columns
from clipmill.tasks.download.stage import origins


class Video(NamedTuple):
    path: Path
    signature: str | None  # of the user's file when it was hashed
    start: float | None
    end: float | None
    frames: int


class Frames(ClipStage[Video]):
    name = "frames"
    version = 2
    subject = "video"
    reads = ("download",)
    uses = ("frames",)
    batch_clips = 32

    def work(self, run: Run) -> Iterator[Work[Video]]:
        clips, listed = run.table("ingest", "clips"), origins(run)
        images = set(clips["clip_id"][clips["pretrain"]])
        for clip_id, row in run.clip_outputs["download"].rows.items():
            info, path = row.entry.info, listed[clip_id].path
            count = 1 if clip_id in images else run.settings.frames.count
            hashed = run.hashes.signature_when_hashed(path) if path else None
            path = path or run.store.downloads / info["file"]
            video = Video(path, hashed, info["start"], info["end"], count)
            yield Work(clip_id, digest(row.entry.digest, count), video)

    def workers(self, settings: Settings) -> int:
        return settings.workers or os.cpu_count() or 1

    def compute(
        self, batch: Sequence[Work[Video]], settings: Settings, store: Store
    ) -> Iterator[Result | ClipError]:
        for work in batch:
            outcome = _sample(work.payload, settings.frames.size)
            if _has_changed(work.payload):
                outcome = ClipError("the file changed while it was being read", permanent=False)
            yield outcome

    def cost(self, run: Run) -> Cost:
        return Cost(0.05, 2 * run.settings.frames.count * run.settings.frames.size**2)


def _sample(video: Video, size: int) -> Result | ClipError:
    from clipmill.media.sampling import sample

    try:
        frames = sample(video.path, video.start, video.end, count=video.frames, size=size)
    except ClipError as error:
        return error
    pixels = frames.pixels
    values = {"seconds": pa.array([frames.seconds.tolist()], pa.list_(pa.float64()))}
    return Result(values | frame_columns(pixels), digest(digest_bytes(pixels.data), pixels.shape))


def _has_changed(video: Video) -> bool:
    """Frames of a file that is still being copied must not be stored under its earlier hash."""
    try:
        return video.signature is not None and signature(video.path) != video.signature
    except OSError:
        return True
