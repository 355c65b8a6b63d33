"""Decode the pictures that are on screen at given ticks, and as few others as possible."""

from bisect import bisect_left, bisect_right, insort
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress
from itertools import chain, groupby
from operator import itemgetter

import av
import numpy as np
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray

from clipmill.media import pictures
from clipmill.media.decoding import TimedFrame, decode, decode_fully
from clipmill.media.timestamps import MAX_REORDER, MissingTimestamps, Packet
from clipmill.media.video import Video

_NEIGHBOURS = 4 * MAX_REORDER
"""The picture that is shown next is stored no further than this many packets away."""
_HELD_BYTES, _HELD_PACKETS = 64 * 2**20, 10_000
"""So much may wait to see whether a wanted picture needs it. Any more is decoded just in case."""


def decode_squares(
    video: Video, ticks: NDArray[np.int64], size: int
) -> Generator[tuple[int, NDArray[np.uint8]]]:
    """Like `decode_at`, with each picture as an upright RGB square. A repeat is the same array."""
    scaler, shown = VideoReformatter(), None
    for tick, frame in decode_at(video, ticks.data):
        if shown is None or tick > shown[0]:
            shown = tick, pictures.from_frame(frame, size, scaler)
        video.damage_count += tick < shown[0]  # A seek in a damaged file can miss a picture.
        yield shown


def decode_at(video: Video, ticks: Sequence[int]) -> Iterator[TimedFrame]:
    """For each of the sorted ticks, yield the picture that a player shows."""
    done = 0
    while done < len(ticks):
        before = done
        if video.has_pts:
            with suppress(av.FFmpegError, MissingTimestamps):
                for picture in decode_quickly(video, ticks[done:]):
                    done += 1
                    yield picture
        if done == before:
            for picture, key in decode_fully(video, ticks[done:]):
                done += 1
                yield picture
                if video.has_pts and video.is_worth_seeking(ticks[before], ticks[before], key):
                    break  # Whatever the shortcuts could not decode lies well behind.


def decode_quickly(video: Video, ticks: Sequence[int]) -> Iterator[TimedFrame]:
    """Like `decode_at`, but stop before a tick that is worth a seek or needs a full decode.

    That is the case at a placeholder, an incomplete picture, or one after a false keyframe.
    """
    due: dict[int, range] = {}  # For each wanted picture in the decoder, the ticks that it serves.
    done = 0

    def send(run: Iterator[tuple[int, Packet, range]]) -> Iterator[Packet]:
        for _, packet, served in run:
            if served:
                due[video.tick(packet)] = served
            yield packet

    for _, run in groupby(_needed_packets(video, ticks), itemgetter(0)):
        for tick, frame in decode(video, send(run), wanted=due):
            if (served := due.pop(tick, None)) is not None:
                if served.start != done or frame.is_corrupt:
                    return
                done = served.stop
                yield from ((tick, frame) for _ in served)
        if due:
            return


def _needed_packets(video: Video, ticks: Sequence[int]) -> Iterator[tuple[int, Packet, range]]:
    """Yield the packets from each keyframe up to the last wanted picture after it.

    Each comes with the number of its run, and the indices of the ticks at which it is on screen.
    """
    held: list[Packet] = []
    held_bytes = sent = run = 0
    for packet, served in _match_ticks(video, ticks):
        # In an open GOP, a picture shown before its keyframe needs the GOP before it too.
        if packet.is_keyframe and ticks[sent] >= (key := video.tick(packet)):
            if sent and not served and video.is_worth_seeking(key, key, ticks[sent]):
                return
            held, held_bytes, run = [], 0, run + 1
        held_bytes += packet.size
        if not served and held_bytes <= _HELD_BYTES and len(held) < _HELD_PACKETS:
            held.append(packet)
            continue
        yield from ((run, earlier, range(0)) for earlier in held)
        yield run, packet, served
        held, held_bytes, sent = [], 0, sent + len(served)
        if sent >= len(ticks):
            return


def _match_ticks(video: Video, ticks: Sequence[int]) -> Iterator[tuple[Packet, range]]:
    """Yield packets in stored order, each with the indices of the ticks at which it is shown."""
    ahead: deque[tuple[Packet, int | None]] = deque()  # A hidden picture has no tick.
    behind: deque[int] = deque()
    nearby: list[int] = []  # The ticks of both, sorted.
    # Such codecs never reorder pictures, and their packets can be very large.
    neighbours = 1 if video.stream.codec_context.codec.intra_only else _NEIGHBOURS
    for latest in chain(video.packets_between(ticks[0], ticks[-1]), [None]):
        if latest is not None:
            ahead.append((latest, tick := video.tick(latest) if video.is_shown(latest) else None))
            if tick is not None:
                insort(nearby, tick)
        while len(ahead) > (0 if latest is None else neighbours):
            packet, tick = ahead.popleft()
            if tick is None:
                yield packet, range(0)
                continue
            after = bisect_right(nearby, tick)
            stop = bisect_left(ticks, nearby[after]) if after < len(nearby) else len(ticks)
            served = range(bisect_left(ticks, tick), stop)
            is_replaced = served and any(tick == later for _, later in ahead)
            yield packet, range(0) if is_replaced else served
            behind.append(tick)
            if len(behind) > neighbours:
                nearby.remove(behind.popleft())
