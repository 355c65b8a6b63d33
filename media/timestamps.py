"""Detect and repair packets whose presentation timestamps are missing or wrong.

A decoder returns pictures in display order. So once the timestamps increase, the nth picture that
comes out is shown at the nth timestamp, whichever packet it came from.
"""

import heapq
import re
from bisect import bisect_left
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, pairwise
from operator import attrgetter

import av

from clipmill.media.errors import ClipError

type Packet = av.Packet[av.VideoStream]

MAX_REORDER = 16
"""No codec shows a picture more than this many places from where it is stored."""

_PACKED_BITSTREAM = re.compile(rb"DivX\d+(b|Build)\d+p")
_AVI_CHUNK_HEADER_BYTES = 8
_TRIAL_PACKETS = 8
_MAX_DELAY_PICTURES = 4


class MissingTimestamps(ClipError):
    def __init__(self) -> None:
        super().__init__("the video has no timestamps; put it in an MP4 container")


def are_in_stored_order(first_packets: Sequence[Packet], decoder: av.VideoCodecContext) -> bool:
    """Whether B-frames have timestamps in stored order, as in a stream copied from an AVI file."""
    stamps = [packet.pts for packet in first_packets if packet.pts is not None]
    ignore_reordering = decoder.reorder_depth > 0 and stamps == sorted(stamps)
    if decoder.name == "mpeg4":
        # A packed stream keeps a B-frame in the packet before it, and a placeholder in its own.
        headers = (decoder.extradata or b"") + bytes(first_packets[0])
        return ignore_reordering or _PACKED_BITSTREAM.search(headers) is not None
    is_undelayed = any(packet.dts in (None, packet.pts) for packet in first_packets)
    if decoder.name == "h264" and ignore_reordering and is_undelayed:
        # Some encoders announce B-frames and use none, and their timestamps are right.
        frames = chain.from_iterable(map(decoder.decode, [*first_packets[:_TRIAL_PACKETS], None]))
        shown = [frame.pts for frame in frames if frame.pts is not None]
        return shown != sorted(shown)
    return False


def encoder_delay(first_packets: Sequence[Packet]) -> int:
    """Return by how many ticks Xvid's B-frames delay every timestamp after the first."""
    stamps = sorted(packet.pts for packet in first_packets if packet.pts is not None)
    gaps = [later - earlier for earlier, later in pairwise(stamps[:3])]
    if len(gaps) == 2 and gaps[1] and 1 <= round(gaps[0] / gaps[1]) - 1 <= _MAX_DELAY_PICTURES:
        return gaps[0] - gaps[1]
    return 0


def sort(packets: Iterable[Packet], first: int, delay: int) -> Iterator[Packet]:
    """Reassign the packets' own timestamps in increasing order, minus the encoder's delay."""
    waiting: deque[Packet] = deque()
    stamps: list[int] = []
    for packet in chain(packets, [None]):
        if packet is not None:
            stamp = packet.dts if packet.pts is None else packet.pts
            if stamp is None:
                raise MissingTimestamps
            waiting.append(packet)
            heapq.heappush(stamps, stamp)
        while len(waiting) > (0 if packet is None else MAX_REORDER):
            oldest = waiting.popleft()
            oldest.pts = oldest.dts = max(first, heapq.heappop(stamps) - delay)
            yield oldest


def look_up(packets: Iterable[Packet], stream: av.VideoStream) -> Iterator[Packet]:
    """Take an AVI file's times from its index. FFmpeg counts packets, and damage loses some."""
    entries = stream.index_entries
    for packet in packets:
        position = (packet.pos or 0) - _AVI_CHUNK_HEADER_BYTES
        index = bisect_left(entries, position, key=attrgetter("pos"))
        if index < len(entries) and entries[index].pos == position:
            packet.dts = entries[index].timestamp
        yield packet


def fill_in(packets: Iterable[Packet], usual_duration: int) -> Iterator[Packet]:
    """Extrapolate missing timestamps. An MPEG program stream has only one for every 2 KB."""
    next_tick = None
    for packet, following in pairwise(chain(packets, [None])):
        assert packet is not None
        # A picture that ends where a block begins can be given the next picture's stamp too.
        is_duplicate = following is not None and following.dts == packet.dts
        if packet.dts is not None and not is_duplicate:
            next_tick = packet.dts
        if next_tick is not None:
            packet.pts = packet.dts = next_tick
            next_tick += packet.duration or usual_duration
            yield packet
