"""Play a video in overlapping reels, and join the transitions that each holds into shots."""

import math
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import batched, chain, pairwise
from pathlib import Path

import numpy as np
from av import VideoFrame
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter
from numpy.typing import NDArray

from clipmill.media.errors import ClipError
from clipmill.media.playback import play
from clipmill.media.sampling import clip_bounds
from clipmill.media.shots.cuts import find_cuts
from clipmill.media.shots.dissolves import find_dissolves
from clipmill.media.shots.fades import find_fades
from clipmill.media.shots.reel import HEIGHT, WIDTH, Reel, Transition

type Picture = tuple[float, VideoFrame]
type Thumbnail = tuple[float, NDArray[np.uint8]]
"""The second at which a picture appears, and its Y, U and V planes."""

_REEL_SECONDS = 60
_CONTEXT_SECONDS = 5
"""A transition is judged only in a reel that shows this much on both sides of it."""
_SLACK_SECONDS = 1
"""Two reels may place one dissolve a little differently, so both judge this much of the video."""
_MAX_FPS = 90
_BATCH_PICTURES = 8


def find_shots(path: Path, start: float | None, end: float | None) -> list[tuple[float, float]]:
    """Return the start and end of each shot, in seconds of the video. The shots tile the window.

    A cut's boundary is the new shot's first picture. That of a fade or dissolve is its middle.
    """
    if (bounds := clip_bounds(path, start, end)) is None:
        raise ClipError("a still image or a folder of frames has no shots")
    return list(pairwise([bounds[0], *find_boundaries(_thumbnails(path, start, end)), bounds[1]]))


def _thumbnails(path: Path, start: float | None, end: float | None) -> Iterator[Thumbnail]:
    """A second thread shrinks pictures while this one decodes the next."""
    shrink = partial(_shrink, VideoReformatter())
    batches = batched(_not_too_often(play(path, start, end)), _BATCH_PICTURES, strict=False)
    with ThreadPoolExecutor(1) as thread:
        yield from chain.from_iterable(thread.map(shrink, batches, buffersize=2))


def _not_too_often(pictures: Iterable[Picture]) -> Iterator[Picture]:
    previous = -math.inf
    for second, frame in pictures:
        if second - previous >= 1 / _MAX_FPS:
            previous = second
            yield second, frame


def _shrink(scaler: VideoReformatter, pictures: Iterable[Picture]) -> list[Thumbnail]:
    reformat = partial(
        scaler.reformat,
        width=2 * WIDTH,
        height=2 * HEIGHT,
        format="yuv444p",
        # Given one matrix for both sides, swscale also takes those it cannot convert.
        src_colorspace=Colorspace.ITU709,
        dst_colorspace=Colorspace.ITU709,
        dst_color_range=ColorRange.MPEG,
        interpolation="AREA",
        threads=1,
    )
    return [(second, np.array(reformat(f).to_ndarray(), np.uint8)) for second, f in pictures]


def find_boundaries(thumbnails: Iterable[Thumbnail]) -> Iterator[float]:
    """Yield the second of each boundary between shots, in order."""
    taken_until = -math.inf  # where the last transition of the earlier reels ends
    for reel, judged_from, judged_until in _reels(thumbnails):
        judged_from = max(judged_from, taken_until)
        for transition in _transitions(reel):
            if transition.boundary is None:
                continue
            if judged_from < (second := float(reel.seconds[transition.boundary])) <= judged_until:
                judged_from, taken_until = second, reel.seconds[transition.last]
                yield second


def _reels(thumbnails: Iterable[Thumbnail]) -> Iterator[tuple[Reel, float, float]]:
    """Yield each reel with the seconds from and until which its transitions count."""
    seconds: list[float] = []
    pictures: list[NDArray[np.uint8]] = []
    judged_from = -math.inf
    for second, picture in thumbnails:
        seconds.append(second)
        pictures.append(picture)
        if second - max(seconds[0], judged_from) > _REEL_SECONDS:
            judged_until = second - _CONTEXT_SECONDS
            yield Reel(seconds, pictures), judged_from, judged_until
            judged_from = judged_until - _SLACK_SECONDS
            done = max(bisect_left(seconds, judged_from - _CONTEXT_SECONDS) - 1, 0)
            del seconds[:done], pictures[:done]
    if len(seconds) > 1:
        yield Reel(seconds, pictures), judged_from, math.inf


def _transitions(reel: Reel) -> list[Transition]:
    found = list(find_fades(reel))
    found += find_cuts(reel, found)
    found += find_dissolves(reel, found)
    return sorted(found, key=lambda transition: transition.boundary or 0)
