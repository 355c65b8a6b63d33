"""Sample evenly spaced pictures from a window of a video, a folder of frames or a still image."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray

from clipmill.media import pictures
from clipmill.media.decoding import decode_fully, decode_quickly
from clipmill.media.errors import ClipError
from clipmill.media.files import open_file, reading
from clipmill.media.frame_files import frame_files
from clipmill.media.timeline import Timeline, scan
from clipmill.media.video import Video


@dataclass(frozen=True)
class Sample:
    pixels: NDArray[np.uint8]
    """[count, size, size, 3], upright RGB."""
    seconds: NDArray[np.float64]
    """[count], when each picture appears, counted from the first displayed one."""
    duration: float = 0.0
    """The length of the window in seconds, or 0 for a still image or a folder of frames."""


def sample(path: Path, start: float | None, end: float | None, *, count: int, size: int) -> Sample:
    """Picture i is the one on screen at `start + (i + 0.5) * (end - start) / count`.

    `end` is clamped to the video's, and a still image is repeated. Any file that cannot be
    sampled raises `ClipError`. Calls share no state, so they can run in parallel threads.
    """
    if path.is_dir():
        if start or end is not None:
            raise ClipError("a folder of frames has no frame rate; leave start and end empty")
        with reading():
            return _sample_folder(path, count, size)
    with open_file(path) as file:
        if (still := pictures.from_image(file, size)) is not None:
            return Sample(np.stack([still] * count), np.zeros(count))
        with closing(Video(file)) as video:
            return sample_video(video, scan(video, start, end), count=count, size=size)


def sample_windows(
    path: Path, windows: Iterable[tuple[float | None, float | None]], *, count: int, size: int
) -> Iterator[Sample | ClipError]:
    """Yield what `sample` returns or raises for each (start, end), in the order given."""
    for start, end in windows:
        try:
            yield sample(path, start, end, count=count, size=size)
        except ClipError as error:
            yield error


def clip_bounds(path: Path, start: float | None, end: float | None) -> tuple[float, float] | None:
    """Return the window clamped to the video, or None for a still image or a folder of frames."""
    if path.is_dir():
        return None
    with open_file(path) as file:
        if pictures.from_image(file, 1) is not None:
            return None
        with closing(Video(file)) as video:
            timeline = scan(video, start, end)
            return timeline.start, timeline.end


def _sample_folder(folder: Path, count: int, size: int) -> Sample:
    """The frames have no times, so each counts as one second."""
    files = frame_files(folder)
    if not files:
        raise ClipError("the folder holds no pictures")
    chosen = [(2 * i + 1) * len(files) // (2 * count) for i in range(count)]
    frames = {}
    for index in dict.fromkeys(chosen):
        try:
            frames[index] = sample(files[index], None, None, count=1, size=size).pixels[0]
        except ClipError as error:
            reason = f"in {files[index].name}, {error.reason}"
            raise ClipError(reason, permanent=error.permanent) from error
    return Sample(np.stack([frames[index] for index in chosen]), np.array(chosen, np.float64))


def sample_video(video: Video, timeline: Timeline, *, count: int, size: int) -> Sample:
    step = (timeline.end - timeline.start) / count
    moments = [video.tick_at(timeline.start + (i + 0.5) * step) for i in range(count)]
    ticks = [timeline.on_screen(moment) for moment in moments]
    scaler, pixels = VideoReformatter(), np.empty((count, size, size, 3), np.uint8)
    appeared: dict[int, int] = {}  # The tick of each finished sample, by index.

    if video.has_pts:
        with suppress(av.FFmpegError):  # Whatever this misses is decoded in full below.
            for tick, frame in decode_quickly(video, timeline, set(ticks)):
                first, end = bisect_left(ticks, tick), bisect_right(ticks, tick)
                pixels[first:end] = pictures.from_frame(frame, size, scaler)
                appeared |= dict.fromkeys(range(first, end), tick)
    # Look these up by time, since a timeline that starts at a false keyframe can lack a picture.
    missing = {i: max(moments[i], ticks[i]) for i in range(count) if i not in appeared}
    for i, (tick, frame) in zip(missing, decode_fully(video, [*missing.values()]), strict=True):
        is_repeat = appeared.get(i - 1) == tick
        pixels[i] = pixels[i - 1] if is_repeat else pictures.from_frame(frame, size, scaler)
        appeared[i] = tick
    seconds = np.array([video.seconds(appeared[i]) for i in range(count)])
    return Sample(pixels, seconds, timeline.end - timeline.start)
