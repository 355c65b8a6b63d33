"""Sample many windows of an open video, sharing the decoder's work between them."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from clipmill.media.diagnosis import explained
from clipmill.media.errors import ClipError
from clipmill.media.scanning import Bounds
from clipmill.media.skipping import decode_squares
from clipmill.media.video import Video

_HELD_BYTES = 256 * 2**20
"""The most memory for the pixels of windows that are begun and not yet handed on."""
_LEAST_HORIZON = 256


@dataclass(frozen=True)
class Sample:
    pixels: NDArray[np.uint8]
    """[count, size, size, 3], upright RGB."""
    seconds: NDArray[np.float64]
    """[count], when each picture appears, counted from the first displayed one."""
    duration: float = 0.0
    """The length of the window in seconds, or 0 for a still image or a folder of frames."""


def sample_window(video: Video, bounds: Bounds, *, count: int, size: int) -> Sample:
    [result] = sample_video(video, [bounds], count=count, size=size)
    if isinstance(result, ClipError):
        raise result
    return result


def sample_video(
    video: Video, windows: Sequence[Bounds | ClipError], *, count: int, size: int
) -> Iterator[Sample | ClipError]:
    """Yield each window's sample or fault, in order. A fault among the windows is passed on."""
    usable = [window for window in windows if not isinstance(window, ClipError)]
    samples = _sample_in_passes(video, usable, count, size)
    for window in windows:
        yield window if isinstance(window, ClipError) else next(samples)


def _sample_in_passes(
    video: Video, windows: Sequence[Bounds], count: int, size: int
) -> Iterator[Sample | ClipError]:
    capacity = max(1, _HELD_BYTES // (count * size * size * 3))
    results: dict[int, Sample | ClipError] = {}
    done, horizon = 0, len(windows)
    while done < len(windows):
        stop = done + _fitting(windows[done : done + horizon], capacity)
        batch = {number: windows[number] for number in range(done, stop) if number not in results}
        for number, result in _one_pass(video, batch, count, size):
            results[number] = result
            while done in results:
                yield results.pop(done)
                done += 1
        # Damage cuts a pass short, so planning much further than the last one got may be wasted.
        horizon = 4 * (done - min(batch)) + _LEAST_HORIZON


def _fitting(windows: Sequence[Bounds], capacity: int) -> int:
    """How many of the windows one pass can hand on in order, holding `capacity` at a time."""
    reach: deque[float] = deque(maxlen=capacity)  # When each of the latest windows is handed on.
    for index, (start, end) in enumerate(windows):
        if len(reach) == capacity and start < reach[0]:
            return index
        reach.append(max(end, reach[-1]) if reach else end)
    return len(windows)


def _one_pass(
    video: Video, windows: Mapping[int, Bounds], count: int, size: int
) -> Iterator[tuple[int, Sample | ClipError]]:
    """Yield the windows as they are finished, with their numbers, and stop at any damage.

    What a decoder makes of damage depends on where it started and what it skipped. A window's
    result must not depend on the others, so the one that meets the damage is sampled alone.
    """
    numbers = list(windows)
    starts, ends = np.array([*windows.values()]).T[..., None]
    ticks = video.ticks_at(starts + (np.arange(count) + 0.5) * ((ends - starts) / count)).ravel()
    order = ticks.argsort(kind="stable")
    squares = decode_squares(video, ticks[order], size)
    begun: dict[int, Sample] = {}
    damage_count, is_shared = video.damage_count, len(windows) > 1
    video.budget.start_clip()
    for place in order:
        index, i = divmod(int(place), count)
        number = numbers[index]
        try:
            with explained():
                tick, pixels = next(squares)
        except ClipError as error:
            if not is_shared:
                yield number, error
                return
            break
        if is_shared and video.damage_count > damage_count:
            break
        if i == 0:
            start, end = windows[number]
            empty = np.empty((count, size, size, 3), np.uint8)
            begun[number] = Sample(empty, np.empty(count), end - start)
        begun[number].pixels[i], begun[number].seconds[i] = pixels, video.seconds(tick)
        if i == count - 1:
            video.budget.start_clip()
            yield number, begun.pop(number)
    else:
        return
    squares.close()
    yield from _one_pass(video, {number: windows[number]}, count, size)
