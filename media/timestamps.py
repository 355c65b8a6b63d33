"""Notice packets whose timestamps do not say when they are shown, and give them rising ones.

A decoder returns pictures in the order of display. So with such packets, the nth picture that
comes out is shown at the nth timestamp, whichever packet it came from.
"""

import heapq
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, pairwise

import av

from clipmill.media.errors import ClipError

type Packet = av.Packet[av.VideoStream]

MAX_REORDER = 16
"""No codec shows a picture more than this many places from where it is stored."""

_PACKED = re.compile(rb"DivX\d+(b|Build)\d+p")
_TRIAL_PACKETS = 8
_MAX_DELAY = 4  # pictures


class Missing(ClipError):
    def __init__(self) -> None:
        super().__init__("the video has no timestamps; put it in an MP4 container")


def are_misplaced(opening: Sequence[Packet], decoder: av.VideoCodecContext) -> bool:
    """Whether B-frames are stamped as they are stored, as in a stream copied out of an AVI file."""
    stamps = [packet.pts for packet in opening if packet.pts is not None]
    ignore_reordering = decoder.reorder_depth > 0 and stamps == sorted(stamps)
    if decoder.name == "mpeg4":
        # A packed stream keeps a B-frame in the packet before it, and a placeholder in its own.
        headers = (decoder.extradata or b"") + bytes(opening[0])
        return ignore_reordering or _PACKED.search(headers) is not None
    is_undelayed = any(packet.dts in (None, packet.pts) for packet in opening)
    if decoder.name == "h264" and ignore_reordering and is_undelayed:
        # Some encoders announce B-frames and use none, and their timestamps are right.
        frames = chain.from_iterable(map(decoder.decode, [*opening[:_TRIAL_PACKETS], None]))
        shown = [frame.pts for frame in frames if frame.pts is not None]
        return shown != sorted(shown)
    return False


def encoder_delay(opening: Sequence[Packet]) -> int:
    """The ticks by which Xvid stamps all but its first picture late, as it waits for B-frames."""
    stamps = sorted(packet.pts for packet in opening if packet.pts is not None)
    gaps = [later - earlier for earlier, later in pairwise(stamps[:3])]
    if len(gaps) == 2 and gaps[1] and 1 <= round(gaps[0] / gaps[1]) - 1 <= _MAX_DELAY:
        return gaps[0] - gaps[1]
    return 0


def in_order(packets: Iterable[Packet], first: int, delay: int) -> Iterator[Packet]:
    """Deal out the packets' own timestamps in rising order, less the encoder's delay."""
    waiting: deque[Packet] = deque()
    stamps: list[int] = []
    for packet in chain(packets, [None]):
        if packet is not None:
            stamp = packet.dts if packet.pts is None else packet.pts
            if stamp is None:
                raise Missing
            waiting.append(packet)
            heapq.heappush(stamps, stamp)
        while len(waiting) > (0 if packet is None else MAX_REORDER):
            oldest = waiting.popleft()
            oldest.pts = oldest.dts = max(first, heapq.heappop(stamps) - delay)
            yield oldest


def filled_in(packets: Iterable[Packet], usual_duration: int) -> Iterator[Packet]:
    """Count on from the last decoding time. A program stream stamps one packet in each 2 KB."""
    due = None
    for packet, following in pairwise(chain(packets, [None])):
        assert packet is not None
        # A picture that ends where a block begins can be given the next picture's stamp too.
        is_borrowed = following is not None and following.dts == packet.dts
        if packet.dts is not None and not is_borrowed:
            due = packet.dts
        if due is not None:
            packet.pts = packet.dts = due
            due += packet.duration or usual_duration
            yield packet
