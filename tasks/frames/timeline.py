"""When each picture of a window is shown, learnt from the packets without decoding them."""

from bisect import bisect_right
from dataclasses import dataclass
from typing import NamedTuple

from clipmill.tasks.errors import ClipError
from clipmill.tasks.frames import diagnosis, limits
from clipmill.tasks.frames.video import MAX_REORDER, Packet, Video

_FOREVER = 1e9  # seconds; unlike infinity, it has a tick
_KEPT_BYTES, _KEPT_PACKETS = 16 * 2**20, 4096


class Entry(NamedTuple):
    """One packet."""

    tick: int
    key: bool
    shown: bool


@dataclass(frozen=True)
class Timeline:
    start: float
    end: float
    """The window in seconds, with its end clamped to the video's."""
    entries: list[Entry]
    """In stored order, from a keyframe that the window can be decoded from until past its end."""
    shown: list[int]
    """The ticks of the displayed pictures, sorted."""
    packets: list[Packet]
    """Those of the first entries, kept so that a short clip is read only once."""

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

    last_tick = video.tick_at(end)
    entries: list[Entry] = []
    final = (video.origin, 0)  # the tick and duration of the last picture shown
    packets: list[Packet] = []
    beyond = size = 0
    for packet in video.packets(video.tick_at(start)):
        tick = video.tick(packet)
        entries.append(
            Entry(tick, packet.is_keyframe, tick >= video.origin and not packet.is_discard)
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
    keys = [entry.tick for entry in entries if entry.key and entry.shown]
    repeats = sum(entry.shown for entry in entries) - len(shown)
    if keys != sorted(keys) or repeats > len(shown) / 2:
        raise ClipError("the video's timestamps start over, as in joined files; re-encode it")
    length = video.seconds(final[0] + (final[1] or _last_gap(shown)))
    if start >= length:
        raise ClipError(
            f"the window starts at {start:g} s, past the end of the video at {length:g} s"
        )
    end = min(end, length)
    limits.check_length(end - start)
    return Timeline(start, end, entries, shown, packets)


def _last_gap(shown: list[int]) -> int:
    return shown[-1] - shown[-2] if len(shown) > 1 else 1
