"""Read a long recording from one end to the other, in constant memory."""

from collections.abc import Generator
from contextlib import closing
from itertools import chain, count, pairwise, takewhile
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray

from clipmill.media import pictures
from clipmill.media.decoding import decode_from, decode_fully
from clipmill.media.files import open_file
from clipmill.media.timeline import scan
from clipmill.media.video import Video


def play(
    path: Path, start: float | None, end: float | None
) -> Generator[tuple[float, av.VideoFrame]]:
    """Yield every picture that is on screen in the window, with the second at which it appears.

    So the first may have appeared before `start`. Frames are as decoded, and not yet rotated.
    """
    with open_file(path) as file, closing(Video(file)) as video:
        timeline = scan(video, start, end)
        first = video.tick_at(timeline.start)
        for picture, following in pairwise(chain(decode_from(video, first), [None])):
            assert picture is not None
            if (second := video.seconds(picture[0])) >= timeline.end:
                return
            if following is None or following[0] > first:
                yield second, picture[1]


def sample_steadily(
    path: Path, start: float | None, end: float | None, *, step_seconds: float, size: int
) -> Generator[NDArray[np.uint8]]:
    """Yield the picture on screen at `start + (i + 0.5) * step_seconds`, for each i up to `end`.

    Each is [size, size, 3], as `sample` would give it.
    """
    with open_file(path) as file, closing(Video(file)) as video:
        timeline, scaler = scan(video, start, end), VideoReformatter()
        moments = (timeline.start + (i + 0.5) * step_seconds for i in count())
        ticks = [video.tick_at(m) for m in takewhile(lambda m: m < timeline.end, moments)]
        for _, frame in decode_fully(video, ticks):
            yield pictures.from_frame(frame, size, scaler)
