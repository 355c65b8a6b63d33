"""Find when each picture of a window is shown, from the packets and without decoding them."""

from bisect import bisect_right
from dataclasses import dataclass
from typing import NamedTuple

from clipmill.media import diagnosis, limits, timestamps
from clipmill.media.errors import ClipError
from clipmill.media.timestamps import MAX_REORDER, Packet
from clipmill.media.video import Video

_FOREVER = 1e9  # In seconds. Unlike infinity, it can be converted to a tick.
_KEPT_BYTES, _KEPT_PACKETS = 16 * 2**20, 4096
_ROUNDING_SECONDS = 1
"""Lists often give whole seconds, so a window of any length may overshoot by this much."""


class PacketInfo(NamedTuple):
    """A packet's timestamp, whether it is marked as a keyframe, and whether it is displayed."""

    tick: int
    key: bool
    shown: bool


@dataclass(frozen=True)
class Timeline:
    start: float
    end: float
    """The window in seconds, with its end clamped to the video's."""
    entries: list[PacketInfo]
    """In stored order, from a keyframe that the window can be decoded from until past its end."""
    shown: list[int]
    """The ticks of the displayed pictures, sorted."""
    packets: list[Packet]
    """The packets of the first entries, kept so that a short clip is read only once."""

    def on_screen(self, tick: int) -> int:
        """The tick at which the picture that is on screen at `tick` appeared."""
        return self.shown[max(0, bisect_right(self.shown, tick) - 1)]


def scan(video: Video, start: float | None, end: float | None) -> Timeline:
    """Read the packets of a window, and no more than a few on either side."""
    start = start or 0.0
    if not 0 <= start < _FOREVER or not (end is None or end > start):
        raise ClipError(f"the window from {start:g} s to {end} s is not a span of time")
    end = _FOREVER if end is None else min(end, _FOREVER)
    limits.check_length(min(end, video.stated_seconds()) - start)
    try:
        return _scan(video, start, end)
    except timestamps.MissingTimestamps:
        video.extrapolate_timestamps()
        return _scan(video, start, end)


def _scan(video: Video, start: float, end: float) -> Timeline:
    last_tick = video.tick_at(end)
    entries: list[PacketInfo] = []
    final = (video.origin, 0)  # The tick and duration of the last picture shown.
    packets: list[Packet] = []
    beyond = size = 0
    for packet in video.packets(video.tick_at(start)):
        tick = video.tick(packet)
        entries.append(
            PacketInfo(tick, packet.is_keyframe, tick >= video.origin and not packet.is_discard)
        )
        limits.check_length(0, len(entries))
        size += packet.size
        if size <= _KEPT_BYTES and len(entries) <= _KEPT_PACKETS:
            packets.append(packet)
        if entries[-1].shown:
            final = max(final, (tick, packet.duration or 0))
            beyond = beyond + 1 if tick > last_tick else 0
            if beyond > MAX_REORDER:
                break
    else:
        if video.is_cut_off():
            raise ClipError(diagnosis.CUT_OFF)

    shown = sorted({entry.tick for entry in entries if entry.shown})
    if not shown:
        raise ClipError("the video has no pictures")
    if _timestamps_restart([entry for entry in entries if entry.shown], len(shown)):
        raise ClipError("the video's timestamps start over, as in joined files; re-encode it")
    length = video.seconds(final[0] + (final[1] or _last_gap(shown)) + video.delay)
    if end > length:
        _check_enough_is_left(video, start, end, length)
    end = min(end, length)
    limits.check_length(end - start)
    return Timeline(start, end, entries, shown, packets)


def _timestamps_restart(entries: list[PacketInfo], distinct: int) -> bool:
    """Whether many ticks repeat, or a keyframe steps back further than reordering can explain."""
    pairs = zip(entries, entries[MAX_REORDER + 1 :], strict=False)
    steps_back = any(later.key and later.tick < earlier.tick for earlier, later in pairs)
    return steps_back or len(entries) > 1.5 * distinct


def _check_enough_is_left(video: Video, start: float, end: float, length: float) -> None:
    """Refuse a clip if the file or the window shows that most of it lies past the last picture."""

    def is_mostly_missing(until: float) -> bool:
        return until - length > max(length - start, _ROUNDING_SECONDS)

    expected = video.expected_seconds()
    if expected is not None and is_mostly_missing(min(end, expected)):
        raise ClipError(f"{diagnosis.CUT_OFF}: what follows {length:g} s is missing")
    if start >= length:
        raise ClipError(
            f"the window starts at {start:g} s, past the end of the video at {length:g} s"
        )
    if end < _FOREVER and is_mostly_missing(end):
        raise ClipError(
            f"most of the clip is missing: the window from {start:g} s to {end:g} s runs past the "
            f"end of the video at {length:g} s, so the file is cut off or the times are wrong"
        )


def _last_gap(shown: list[int]) -> int:
    return shown[-1] - shown[-2] if len(shown) > 1 else 1
