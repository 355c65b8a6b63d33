"""Read the packets of many windows once, to find where the video ends and what is wrong with it."""

import heapq
from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from clipmill.media import diagnosis, limits
from clipmill.media.errors import ClipError
from clipmill.media.timestamps import MAX_REORDER
from clipmill.media.video import Video

type Bounds = tuple[float, float]
"""The start and end, in seconds, of a window that lies within the video."""

FOREVER = 1e9  # In seconds. Unlike infinity, it can be converted to a tick.
STARTS_OVER = "the video's timestamps start over, as in joined files; re-encode it"
_ROUNDING_SECONDS = 1
"""Lists often give whole seconds, so a window of any length may overshoot by this much."""


class Request(NamedTuple):
    """A window in seconds, and the ticks between which its packets are checked."""

    first: int
    last: int
    number: int
    start: float
    end: float


type Checked = tuple[Request, Bounds | ClipError]


def check_packets(video: Video, requests: Iterable[Request]) -> Iterator[Checked]:
    """Yield a result for each request, which is the same as if it were the only one."""
    waiting = deque(sorted(requests))
    while waiting:
        yield from _Stretch(video, waiting).read()


class _Stretch:
    """The packets from one seek up to a fault, the video's end, or a gap worth seeking over."""

    def __init__(self, video: Video, waiting: deque[Request]) -> None:
        self._video, self._waiting = video, waiting
        self._first = waiting[0]
        self._open: list[tuple[int, Request, int, int]] = []
        """A heap by last tick, with the numbers of pictures and repeats before each request."""
        self._recent: deque[int] = deque(maxlen=MAX_REORDER + 1)
        self._pictures = self._repeats = 0

    def read(self) -> Iterator[Checked]:
        try:
            with diagnosis.explained():
                yield from self._read_from(self._first.first)
        except ClipError as fault:
            # The requests further on may lie beyond the fault, so they get a seek of their own.
            if self._waiting and self._waiting[0] is self._first:
                yield self._waiting.popleft(), fault
            yield from ((request, fault) for _, request, *_ in self._open)

    def _read_from(self, target: int) -> Iterator[Checked]:
        video, waiting, recent = self._video, self._waiting, self._recent
        landed = None
        keyframe = reached = final = video.origin
        final_duration = opened_at = 0
        for packet in video.packets(target):
            tick = video.tick(packet)
            landed = tick if landed is None else landed
            if tick < video.origin or packet.is_discard:
                continue
            if packet.is_keyframe:
                if tick < reached:
                    raise ClipError(STARTS_OVER)
                keyframe = tick
            # A tick that is still the highest at a much later keyframe was damaged.
            if tick >= final or (packet.is_keyframe and final not in recent):
                final, final_duration = tick, packet.duration or 0
            self._pictures += 1
            self._repeats += tick in recent
            recent.append(tick)
            if len(recent) <= MAX_REORDER:
                continue
            reached = min(recent)  # No later packet can be shown before this.
            while waiting and waiting[0].first <= reached:
                opened_at = self._open_next()
            while self._open and self._open[0][0] < reached:
                yield self._close(length=None)
            if self._open:
                limits.check_length(0, self._pictures - opened_at)
            elif not waiting or (
                waiting[0] is not self._first
                and video.is_worth_seeking(keyframe, reached, waiting[0].first)
            ):
                return
        if self._pictures < 2 and landed is not None and target >= landed > video.first_keyframe:
            # The last picture may lie further back, or need the one before to tell its duration.
            recent.clear()
            self._pictures = 0
            yield from self._read_from(landed - 1)
        else:
            yield from self._close_all(final, final_duration)

    def _open_next(self) -> int:
        request, recent = self._waiting.popleft(), self._recent
        pictures = self._pictures - len(recent)
        repeats = self._repeats - len(recent) + len(set(recent))
        heapq.heappush(self._open, (request.last, request, pictures, repeats))
        return pictures

    def _close_all(self, final: int, duration: int) -> Iterator[Checked]:
        """Finish every request at the end of the video, given its last picture."""
        while self._waiting:
            self._open_next()
        if self._video.container.is_cut_off():
            raise ClipError(diagnosis.CUT_OFF)
        if not self._pictures:
            raise ClipError("the video has no pictures")
        before = max((tick for tick in self._recent if tick < final), default=final - 1)
        length = self._video.seconds(final + (duration or final - before) + self._video.delay)
        while self._open:
            yield self._close(length)

    def _close(self, length: float | None) -> Checked:
        _, request, pictures, repeats = heapq.heappop(self._open)
        try:
            limits.check_length(0, self._pictures - pictures)
            many_repeat = 3 * (self._repeats - repeats) > self._pictures - pictures
            if many_repeat and request.first < request.last:
                raise ClipError(STARTS_OVER)
            if length is None or request.end <= length:
                return request, (request.start, request.end)
            _check_enough_is_left(self._video, request.start, request.end, length)
        except ClipError as error:
            return request, error
        return request, (request.start, length)


def _check_enough_is_left(video: Video, start: float, end: float, length: float) -> None:
    """Refuse a clip if the file or the window shows that most of it lies past the last picture."""

    def is_mostly_missing(until: float) -> bool:
        return until - length > max(length - start, _ROUNDING_SECONDS)

    expected = video.container.expected_seconds()
    if expected is not None and is_mostly_missing(min(end, expected)):
        raise ClipError(f"{diagnosis.CUT_OFF}: what follows {length:g} s is missing")
    if start >= length:
        raise ClipError(
            f"the window starts at {start:g} s, past the end of the video at {length:g} s"
        )
    if end < FOREVER and is_mostly_missing(end):
        raise ClipError(
            f"most of the clip is missing: the window from {start:g} s to {end:g} s runs past the "
            f"end of the video at {length:g} s, so the file is cut off or the times are wrong"
        )
