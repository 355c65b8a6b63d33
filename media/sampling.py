"""Sample evenly spaced pictures from a window of a video, a folder of frames or a still image."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from itertools import groupby
from pathlib import Path

import numpy as np

from clipmill.media import pictures
from clipmill.media.bounds import Window, find_bounds, recording_bounds
from clipmill.media.errors import ClipError
from clipmill.media.files import open_file, open_video, reading
from clipmill.media.frame_files import frame_files
from clipmill.media.timestamps import MissingTimestamps
from clipmill.media.video import Video
from clipmill.media.windows import Sample, sample_video

__all__ = ["Sample", "clip_bounds", "sample", "sample_windows"]


def sample(path: Path, start: float | None, end: float | None, *, count: int, size: int) -> Sample:
    """Picture i is the one on screen at `start + (i + 0.5) * (end - start) / count`.

    `end` is clamped to the video's, and a still image is repeated. Any file that cannot be
    sampled raises `ClipError`. Calls share no state, so they can run in parallel threads.
    """
    [result] = sample_windows(path, [(start, end)], count=count, size=size)
    if isinstance(result, ClipError):
        raise result
    return result


def sample_windows(
    path: Path, windows: Iterable[Window], *, count: int, size: int
) -> Generator[Sample | ClipError]:
    """Yield what `sample` returns or raises for each (start, end), in the order given.

    Windows that come in order of start share one pass of the decoder, however many there are.
    """
    windows, done = list(windows), 0
    try:
        with reading():
            for result in (_sample_folder if path.is_dir() else _sample_file)(
                path, windows, count, size
            ):
                done += 1
                yield result
    except ClipError as error:
        yield from [error] * (len(windows) - done)


def clip_bounds(path: Path, start: float | None, end: float | None) -> tuple[float, float] | None:
    """Return the window clamped to the video, or None for a still image or a folder of frames.

    Only the packets around the window's end are read, and it may last up to 48 hours.
    """
    if path.is_dir():
        return None
    with open_file(path) as file:
        if pictures.from_image(file, 1) is not None:
            return None
        with closing(Video(file, skips_damage=True)) as video:
            return recording_bounds(video, start, end)


def _sample_file(
    path: Path, windows: Sequence[Window], count: int, size: int
) -> Iterator[Sample | ClipError]:
    with open_file(path) as file:
        if (still := pictures.from_image(file, size)) is not None:
            yield from (Sample(np.stack([still] * count), np.zeros(count)) for _ in windows)
            return
        with closing(Video(file)) as video:
            found = zip(windows, find_bounds(video, windows), strict=True)
            for is_untimed, group in groupby(found, lambda w: isinstance(w[1], MissingTimestamps)):
                asked, bounds = zip(*group, strict=True)
                if is_untimed:
                    yield from _sample_untimed(path, asked, count, size)
                else:
                    yield from sample_video(video, bounds, count=count, size=size)


def _sample_untimed(
    path: Path, windows: Sequence[Window], count: int, size: int
) -> Iterator[Sample | ClipError]:
    """Extrapolate timestamps in a `Video` of its own, so that other windows keep the file's."""
    with open_video(path) as video:
        video.extrapolate_timestamps()
        yield from sample_video(video, find_bounds(video, windows), count=count, size=size)


def _sample_folder(
    folder: Path, windows: Sequence[Window], count: int, size: int
) -> Iterator[Sample | ClipError]:
    for start, end in windows:
        try:
            if start or end is not None:
                raise ClipError("a folder of frames has no frame rate; leave start and end empty")
            yield _sample_frames(folder, count, size)
        except ClipError as error:
            yield error


def _sample_frames(folder: Path, count: int, size: int) -> Sample:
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
