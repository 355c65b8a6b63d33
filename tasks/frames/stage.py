"""The frames stage."""

import math
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import batched, groupby
from typing import TYPE_CHECKING

import pyarrow as pa

from clipmill.engine.output import Failure
from clipmill.engine.stage import ClipStage, Context, Cost, Result, Work
from clipmill.media.errors import ClipError
from clipmill.storage.fingerprints import digest, digest_bytes
from clipmill.tasks.download.output import DownloadOutput
from clipmill.tasks.download.video_file import VideoFile
from clipmill.tasks.frames.arrays import frame_columns
from clipmill.tasks.frames.output import FramesOutput
from clipmill.tasks.frames.settings import FrameSettings
from clipmill.tasks.ingest.output import IngestOutput, Window
from clipmill.tasks.segment.output import SegmentOutput

if TYPE_CHECKING:
    from clipmill.media.sampling import Sample

MAX_BATCHES_PER_FILE = 16  # Each reads a file that has no index from its start.


@dataclass(frozen=True)
class Clip:
    file: VideoFile
    window: Window
    frames: int


class Frames(ClipStage[Clip, FrameSettings]):
    name = "frames"
    version = 3
    subject = "video"
    batch_size = 32

    settings: FrameSettings
    ingest: IngestOutput
    download: DownloadOutput
    segment: SegmentOutput
    output: FramesOutput

    def clips_from(self, finished: Iterable[str]) -> Iterable[str]:
        return self.segment.clips_of(finished)

    def inputs(self, clip_id: str) -> Clip:
        file = self.download.video_file(self.segment.listed_id(clip_id))
        count = 1 if clip_id in self.ingest.pretrain_clips else self.settings.count
        return Clip(file, self.segment.window_in_file(clip_id), count)

    def batches(self, work: Sequence[Work[Clip]]) -> list[Sequence[Work[Clip]]]:
        """Keep the windows of one file together and in order, so that it is decoded once."""
        by_file = defaultdict(list)
        for each in work:
            by_file[each.inputs.file.path].append(each)
        batches: list[list[Work[Clip]]] = []
        for clips in by_file.values():
            clips.sort(key=lambda each: each.inputs.window[0] or 0)
            size = max(self.batch_size, math.ceil(len(clips) / MAX_BATCHES_PER_FILE))
            for run in batched(clips, size, strict=False):
                if not batches or len(batches[-1]) >= self.batch_size:
                    batches.append([])
                batches[-1] += run
        return list(batches)

    @staticmethod
    def compute(
        batch: Sequence[Clip], shared: FrameSettings, context: Context
    ) -> Iterator[Result | Failure]:
        from clipmill.media.sampling import sample_windows

        for (path, count), group in groupby(batch, lambda clip: (clip.file.path, clip.frames)):
            clips = list(group)
            samples = sample_windows(path, [c.window for c in clips], count=count, size=shared.size)
            for clip, sample in zip(clips, samples, strict=True):
                yield clip.file.unless_changed(_outcome(sample))

    def workers(self) -> int:
        return self.context.workers or os.cpu_count() or 1

    def attempts(self, clip_id: str) -> int:
        return self.download.attempts(self.segment.listed_id(clip_id))

    def cost(self, shared: FrameSettings) -> Cost:
        return Cost(0.05, 2 * shared.count * shared.size**2)


def _outcome(sample: Sample | ClipError) -> Result | Failure:
    from clipmill.media.blank import blank_shade
    from clipmill.media.thumbnails import background

    if isinstance(sample, ClipError):
        return Failure(sample.reason, sample.permanent)
    pixels = sample.pixels
    values = {"seconds": pa.array([sample.seconds.tolist()], pa.list_(pa.float64()))}
    values |= frame_columns(pixels) | {"background": pa.array([background(pixels).tobytes()])}
    content = digest(digest_bytes(pixels.data), pixels.shape)
    blank = blank_shade(pixels[:1]) and blank_shade(
        pixels
    )  # One frame is usually enough to look at.
    info = {"duration": round(sample.duration, 3), "blank": blank}
    return Result(values, content, info)
