"""Decode the pictures that are on screen at given ticks, and as few others as possible."""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, count, islice, takewhile

import av
from av.video.frame import PictureType

from clipmill.media.errors import ClipError
from clipmill.media.timeline import Timeline
from clipmill.media.timestamps import MAX_REORDER, Packet
from clipmill.media.video import Video

type TimedFrame = tuple[int, av.VideoFrame]
"""A picture and the tick at which it appears."""

# In HEVC a "non-reference" picture can still be a reference for a higher temporal layer.
_CAN_SKIP_NONREF = {"h264", "mpeg1video", "mpeg2video"}
# These decoders drop or flag a picture that lacks a reference, and can start without a keyframe.
_VERIFY_REFERENCES = {"h264", "hevc"}
_GRACE_SECONDS = 1
"""If the first complete picture comes within this time, it is shown from the start."""
_SEEK_SECONDS = 10
"""Beyond this distance a seek is cheaper than decoding up to the next picture."""


def decode_quickly(video: Video, timeline: Timeline, ticks: set[int]) -> Iterator[TimedFrame]:
    """Yield the frames at exactly these ticks, except placeholders and incomplete pictures."""
    for first, last in _packet_ranges(timeline, ticks):
        if last < len(timeline.packets):
            packets = iter(timeline.packets[first : last + 1])
        else:
            packets = video.packets_from_keyframe(timeline.entries[first].tick)
        pictures = _decode_skipping(video, islice(packets, last - first + 1), ticks)
        for tick, frame in _drop_until_keyframe(pictures, video):
            if tick in ticks and not frame.is_corrupt:
                yield tick, frame


def _decode_skipping(
    video: Video, packets: Iterator[Packet], ticks: set[int]
) -> Iterator[TimedFrame]:
    decoder = video.decoder()
    can_skip = decoder.name in _CAN_SKIP_NONREF
    for packet in chain(packets, [None]):
        video.check_time()
        unwanted = packet is not None and packet.pts not in ticks
        decoder.skip_frame = "NONREF" if can_skip and unwanted else "DEFAULT"
        yield from ((frame.pts, frame) for frame in decoder.decode(packet) if frame.pts is not None)


def _packet_ranges(timeline: Timeline, ticks: set[int]) -> list[tuple[int, int]]:
    """Return the first and last entry of each range from a keyframe to its last wanted picture."""
    ranges: list[tuple[int, int]] = []
    keys = [0]
    for index, entry in enumerate(timeline.entries):
        if entry.key:
            keys.append(index)
        if entry.shown and entry.tick in ticks:
            # In an open GOP, a picture shown before its keyframe needs the GOP before it too.
            first = next((k for k in reversed(keys) if timeline.entries[k].tick <= entry.tick), 0)
            if ranges and first <= ranges[-1][1]:
                first = min(first, ranges.pop()[0])
            ranges.append((first, index))
    return ranges


def decode_fully(video: Video, ticks: Sequence[int]) -> Iterator[TimedFrame]:
    """For each of the sorted ticks, yield the picture that a player shows. No packet is skipped."""
    frames: Iterator[TimedFrame] = iter(())
    current = ahead = None
    for tick in ticks:
        if current is None or (ahead and (tick - ahead[0]) * video.time_base > _SEEK_SECONDS):
            _, frames = _seek_and_decode(
                video, tick, margin=int(MAX_REORDER * video.picture_ticks())
            )
            current, ahead = next(frames, None), next(frames, None)
        while ahead and ahead[0] <= tick:
            current, ahead = ahead, next(frames, None)
        latest = max(tick, video.tick_at(_GRACE_SECONDS))
        if current is None or current[1].is_corrupt or current[0] > latest:
            raise ClipError(
                f"the video is damaged: the picture at {video.seconds(tick):g} s cannot be decoded"
            )
        yield current


def decode_from(video: Video, tick: int) -> Iterator[TimedFrame]:
    """Yield every picture from a keyframe before `tick` to the end of the video."""
    return _seek_and_decode(video, tick, margin=int(MAX_REORDER * video.picture_ticks()))[1]


def true_keyframe(video: Video, tick: int) -> int:
    """Return the tick of a keyframe from which the picture at `tick` can really be decoded."""
    return _seek_and_decode(video, tick, margin=0)[0]


def _seek_and_decode(video: Video, tick: int, margin: int) -> tuple[int, Iterator[TimedFrame]]:
    """Seek to a keyframe at least `margin` before `tick`. Return its tick and the pictures from it.

    If the packet is only marked as a keyframe and is not one, the seek is repeated further back.
    """
    while True:
        packets = video.packets(tick - margin)
        if (key := next(packets, None)) is None:
            return video.first_keyframe, iter(())
        start = video.tick(key)
        pictures = _from_keyframe(video, chain([key], packets), tick)
        if min(start, tick - margin) <= video.first_keyframe:
            return start, pictures
        with suppress(av.FFmpegError):  # Some decoders raise an error on a false keyframe.
            first = next(pictures, None)
            if first and first[0] <= tick and not first[1].is_corrupt:
                return start, chain([first], pictures)
        margin = max(2 * margin, tick - start + 1)


def _from_keyframe(video: Video, packets: Iterator[Packet], tick: int) -> Iterator[TimedFrame]:
    """Yield the packets' complete pictures. Give up if none has come shortly after `tick`."""
    latest, overdue, started = max(tick, video.tick_at(_GRACE_SECONDS)), count(), False

    def is_worth_decoding(packet: Packet) -> bool:
        return started or video.tick(packet) <= latest or next(overdue) < 2 * MAX_REORDER

    for picture in _drop_until_keyframe(
        _decode(video, takewhile(is_worth_decoding, packets)), video
    ):
        started = True
        yield picture


def _decode(video: Video, packets: Iterator[Packet]) -> Iterator[TimedFrame]:
    decoder = video.decoder()
    packet_ticks: list[int] = []
    position = -1
    for packet in chain(packets, [None]):
        video.check_time()
        if packet is not None:
            packet_ticks.append(video.tick(packet))
        for frame in decoder.decode(packet):
            if video.has_pts and frame.pts is not None:
                yield frame.pts, frame
            else:
                # Pictures come out in display order, a fixed number of packets after going in.
                position = max(
                    position + 1, len(packet_ticks) - (packet is not None) - decoder.reorder_depth
                )
                yield packet_ticks[min(position, len(packet_ticks) - 1)], frame


def _drop_until_keyframe(pictures: Iterator[TimedFrame], video: Video) -> Iterator[TimedFrame]:
    """Drop pictures until the decoder confirms a keyframe.

    A file may mark a placeholder or a predicted picture as a keyframe. Most decoders then paint
    the changes that follow onto grey, and report no error.
    """
    decoder = video.stream.codec_context
    if decoder.name not in _VERIFY_REFERENCES:
        leading: deque[TimedFrame] = deque(maxlen=MAX_REORDER)
        is_false_keyframe = False
        for picture in pictures:
            frame = picture[1]
            # Simple codecs set no picture type. With B-frames, no type means a grey placeholder.
            untyped = frame.pict_type == PictureType.NONE and not decoder.reorder_depth
            if frame.key_frame or frame.pict_type == PictureType.I or untyped:
                yield from [picture] if is_false_keyframe else [*leading, picture]
                break
            # B-frames may be shown before a true keyframe, but no other picture is.
            is_false_keyframe |= frame.pict_type not in (PictureType.B, PictureType.BI)
            leading.append(picture)
    yield from pictures
