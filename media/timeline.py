"""List when each picture of a window is shown, from the packets and without decoding them."""

from bisect import bisect_right
from dataclasses import dataclass

from clipmill.media.bounds import window_bounds
from clipmill.media.scanning import Bounds
from clipmill.media.video import Video


@dataclass(frozen=True)
class Timeline:
    start: float
    end: float
    """The window in seconds, with its end clamped to the video's."""
    stored: list[int]
    """The packets' ticks in stored order, from a keyframe before the window until past its end."""
    shown: list[int]
    """The ticks of the displayed pictures, sorted."""

    @property
    def bounds(self) -> Bounds:
        return self.start, self.end

    def on_screen(self, tick: int) -> int:
        """The tick at which the picture that is on screen at `tick` appeared."""
        return self.shown[max(0, bisect_right(self.shown, tick) - 1)]


def scan(video: Video, start: float | None, end: float | None) -> Timeline:
    """Read the packets of a window, and no more than a few on either side."""
    start, end = window_bounds(video, start, end)
    stored, shown = [], set()
    for packet in video.packets_between(video.tick_at(start), video.tick_at(end)):
        stored.append(video.tick(packet))
        if video.is_shown(packet):
            shown.add(stored[-1])
    return Timeline(start, end, stored, sorted(shown))
