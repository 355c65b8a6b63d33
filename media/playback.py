"""Read a long recording from one end to the other in constant memory, playing past any damage."""

import math
from collections.abc import Generator
from itertools import chain, pairwise
from pathlib import Path

import av
import numpy as np
from numpy.typing import NDArray

from clipmill.media.bounds import recording_bounds
from clipmill.media.decoding import decode_from, undecodable
from clipmill.media.files import open_video
from clipmill.media.skipping import decode_squares
from clipmill.media.timestamps import MissingTimestamps

_LEAST_STEP_SECONDS = 0.001


def play(
    path: Path, start: float | None, end: float | None
) -> Generator[tuple[float, av.VideoFrame]]:
    """Yield every picture that is on screen in the window, with the second at which it appears.

    So the first may have appeared before `start`. Frames are as decoded, and not yet rotated.
    Pictures that cannot be decoded are left out.
    """
    with open_video(path, skips_damage=True) as video:
        start, end = recording_bounds(video, start, end)
        latest = -math.inf
        while True:
            try:
                first = video.tick_at(max(start, latest))
                _, pictures = decode_from(video, first)
                for picture, following in pairwise(chain(pictures, [None])):
                    assert picture is not None
                    if (second := video.seconds(picture[0])) >= end:
                        break
                    if second > latest and (following is None or following[0] > first):
                        latest = second
                        video.budget.start_clip()
                        yield second, picture[1]
                break
            except MissingTimestamps:
                video.extrapolate_timestamps()
        if latest == -math.inf:
            raise undecodable(start)


def sample_steadily(
    path: Path, start: float | None, end: float | None, *, step_seconds: float, size: int
) -> Generator[NDArray[np.uint8]]:
    """Yield the picture on screen at `start + (i + 0.5) * step_seconds`, for each i up to `end`.

    Each is [size, size, 3], as `sample` would give it. Where pictures cannot be decoded, the one
    before them stays on screen.
    """
    if not step_seconds >= _LEAST_STEP_SECONDS:
        raise ValueError(
            f"step_seconds is {step_seconds}, and must be {_LEAST_STEP_SECONDS} or more"
        )
    with open_video(path, skips_damage=True) as video:
        start, end = recording_bounds(video, start, end)
        moments = start + (np.arange(math.ceil((end - start) / step_seconds)) + 0.5) * step_seconds
        moments = moments[moments < end]
        while len(moments):
            try:
                for _, pixels in decode_squares(video, video.ticks_at(moments), size):
                    moments = moments[1:]
                    video.budget.start_clip()
                    yield pixels.copy()
            except MissingTimestamps:
                video.extrapolate_timestamps()
