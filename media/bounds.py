"""Clamp windows to a video, and refuse those that it cannot fill, without decoding anything."""

from collections.abc import Sequence
from itertools import islice, pairwise
from statistics import median

from clipmill.media import limits
from clipmill.media.errors import ClipError
from clipmill.media.scanning import FOREVER, STARTS_OVER, Bounds, Request, check_packets
from clipmill.media.timestamps import MissingTimestamps
from clipmill.media.video import Video

type Window = tuple[float | None, float | None]
"""A start and an end in seconds. None stands for the video's own."""

_PROBES, _PACKETS_PER_PROBE = 16, 5


def find_bounds(video: Video, windows: Sequence[Window]) -> list[Bounds | ClipError]:
    """Check the packets of all windows in one pass, and return each one's bounds or its fault."""
    results: dict[int, Bounds | ClipError] = {}
    requests = []
    for number, window in enumerate(windows):
        try:
            start, end = _span(*window)
            limits.check_length(min(end, video.container.stated_seconds()) - start)
            requests.append(Request(video.tick_at(start), video.tick_at(end), number, start, end))
        except ClipError as error:
            results[number] = error
    for request, result in check_packets(video, requests):
        try:
            if not isinstance(result, ClipError):
                limits.check_length(result[1] - result[0])
            results[request.number] = result
        except ClipError as error:
            results[request.number] = error
    return [results[number] for number in range(len(windows))]


def window_bounds(video: Video, start: float | None, end: float | None) -> Bounds:
    """Return the bounds of one window, extrapolating the video's timestamps if it needs that."""
    [result] = find_bounds(video, [(start, end)])
    if isinstance(result, MissingTimestamps):
        video.extrapolate_timestamps()
        return window_bounds(video, start, end)
    if isinstance(result, ClipError):
        raise result
    return result


def recording_bounds(video: Video, start: float | None, end: float | None) -> Bounds:
    """Like `window_bounds`, for a window that may last many hours. Only its end is read."""
    start, end = _span(start, end)
    last = video.tick_at(end)
    [(_, result)] = check_packets(video, [Request(last, last, 0, start, end)])
    if isinstance(result, MissingTimestamps):
        video.extrapolate_timestamps()
        return recording_bounds(video, start, end)
    if isinstance(result, ClipError):
        raise result
    if result[1] < end and video.format in ("mpegts", "mpeg") and _is_joined(video):
        raise ClipError(STARTS_OVER)
    limits.check_recording_length(result[1] - start)
    return result


def _span(start: float | None, end: float | None) -> Bounds:
    start = start or 0.0
    if not 0 <= start < FOREVER or not (end is None or end > start):
        raise ClipError(f"the window from {start:g} s to {end} s is not a span of time")
    return start, FOREVER if end is None else min(end, FOREVER)


def _is_joined(video: Video) -> bool:
    """Whether an MPEG stream's clock goes back between evenly spaced places in the file.

    Its last timestamp would then give the length of the last part alone.
    """
    seconds = []
    for place in range(_PROBES + 1):
        video.container.seek_to_share(min(place / _PROBES, 0.998))
        packets = islice(video.container.packets(), _PACKETS_PER_PROBE)
        if ticks := [packet.dts for packet in packets if packet.dts is not None]:
            seconds.append(video.seconds(round(median(ticks))))
    return any(later < earlier - 1 for earlier, later in pairwise(seconds))
