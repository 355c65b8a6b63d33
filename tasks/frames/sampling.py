"""Sample evenly spaced pictures from a window of a video, or from a still image."""

import stat
from bisect import bisect_left, bisect_right
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray

from clipmill.tasks.errors import ClipError
from clipmill.tasks.frames import pictures
from clipmill.tasks.frames.decoding import decode_fully, decode_quickly
from clipmill.tasks.frames.diagnosis import explained
from clipmill.tasks.frames.timeline import Timeline, scan
from clipmill.tasks.frames.video import Video


@dataclass(frozen=True)
class Sample:
    pixels: NDArray[np.uint8]
    """[count, size, size, 3], upright RGB."""
    seconds: NDArray[np.float64]
    """[count], when each picture appears, counted from the first displayed one."""


def sample(path: Path, start: float | None, end: float | None, *, count: int, size: int) -> Sample:
    """Picture i is the one on screen at `start + (i + 0.5) * (end - start) / count`.

    `end` is clamped to the video's, and a still image is repeated. Any file that cannot be
    sampled raises `ClipError`. Calls share no state, so threads may make them side by side.
    """
    try:
        if not stat.S_ISREG(path.stat().st_mode):  # opening a pipe would wait for ever
            raise ClipError("the path is not a regular file")
        with path.open("rb") as file, explained():
            if (still := pictures.from_image(file, size)) is not None:
                return Sample(np.stack([still] * count), np.zeros(count))
            with closing(Video(file)) as video:
                return sample_video(video, scan(video, start, end), count=count, size=size)
    except OSError as error:
        raise ClipError(f"the file cannot be read: {error.strerror}", permanent=False) from error


def sample_video(video: Video, timeline: Timeline, *, count: int, size: int) -> Sample:
    step = (timeline.end - timeline.start) / count
    times = [timeline.start + (i + 0.5) * step for i in range(count)]
    ticks = [timeline.on_screen(video.tick_at(time)) for time in times]
    scaler, pixels = VideoReformatter(), np.empty((count, size, size, 3), np.uint8)
    appeared: dict[int, int] = {}

    def keep(tick: int, since: int, frame: av.VideoFrame) -> None:
        showing = slice(bisect_left(ticks, tick), bisect_right(ticks, tick))
        pixels[showing], appeared[tick] = pictures.from_frame(frame, size, scaler), since

    if video.timed:
        with suppress(av.FFmpegError):  # what it misses is decoded again, with no short cuts
            for tick, frame in decode_quickly(video, timeline, set(ticks)):
                keep(tick, tick, frame)
    missing = sorted(set(ticks) - set(appeared))
    for tick, (since, frame) in zip(missing, decode_fully(video, missing), strict=True):
        keep(tick, since, frame)
    return Sample(pixels, np.array([video.seconds(appeared[tick]) for tick in ticks]))
