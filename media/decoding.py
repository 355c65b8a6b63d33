"""Decode pictures from a keyframe that can be trusted, and give each its tick."""

import time
from collections import deque
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from itertools import chain, count, pairwise, takewhile

import av
from av.video.frame import PictureType

from clipmill.media.errors import ClipError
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


def decode_fully(video: Video, ticks: Iterable[int]) -> Iterator[tuple[TimedFrame, int]]:
    """For each of the sorted ticks, yield the picture that a player shows, and its keyframe's tick.

    No packet is skipped, except by seeking to a distant tick.
    """
    frames: Iterator[TimedFrame] = iter(())
    current = ahead = None
    key, grace = 0, video.tick_at(_GRACE_SECONDS)
    for tick in ticks:
        if current is None or (ahead and video.is_worth_seeking(key, ahead[0], tick)):
            key, frames = decode_from(video, tick)
            current, ahead = next(frames, None), next(frames, None)
        while ahead and ahead[0] <= tick:
            current, ahead = ahead, next(frames, None)
            key = current[0] if current[1].key_frame else key
        is_flawed = current is not None and (current[1].is_corrupt or current[0] > max(tick, grace))
        if current is None or (is_flawed and not video.skips_damage):
            raise undecodable(video.seconds(tick))
        yield current, key


def undecodable(second: float) -> ClipError:
    return ClipError(f"the video is damaged: the picture at {second:g} s cannot be decoded")


def decode_from(video: Video, tick: int) -> tuple[int, Iterator[TimedFrame]]:
    """Return the tick of a keyframe before `tick`, and every picture from there to the end."""
    key, pictures = _seek_and_decode(video, tick, margin=int(MAX_REORDER * video.picture_ticks()))
    return key, _drop_misplaced(pictures) if video.skips_damage else pictures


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
        packets = chain([key], packets)
        is_first = min(start, tick - margin) <= video.first_keyframe
        if is_first and video.skips_damage:
            return start, decode(video, packets)
        pictures = _from_keyframe(video, packets, tick)
        if is_first:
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

    for picture in decode(video, takewhile(is_worth_decoding, packets)):
        started = True
        yield picture


def decode(
    video: Video, packets: Iterable[Packet], wanted: Container[int] | None = None
) -> Iterator[TimedFrame]:
    """Decode from a keyframe. Given `wanted` ticks, skip other pictures that nothing refers to."""
    return _drop_until_keyframe(_decode(video, packets, wanted), video)


def _decode(
    video: Video, packets: Iterable[Packet], wanted: Container[int] | None
) -> Iterator[TimedFrame]:
    decoder = video.decoder()
    can_skip = decoder.name in _CAN_SKIP_NONREF
    recent = deque([video.origin], maxlen=2 * MAX_REORDER)  # The ticks of the latest packets.
    sent, position = 0, -1
    for packet in chain(packets, [None]):
        if packet is not None:
            recent.append(video.tick(packet))
            sent += 1
        if can_skip and wanted is not None:
            decoder.skip_frame = "DEFAULT" if packet is None or recent[-1] in wanted else "NONREF"
        for frame in _decode_packet(video, packet, recent[-1]):
            if video.has_pts and frame.pts is not None:
                yield frame.pts, frame
            elif wanted is None:
                # Pictures come out in display order, a fixed number of packets after going in.
                position = max(position + 1, sent - (packet is not None) - decoder.reorder_depth)
                yield recent[min(position - sent, -1)], frame


def _decode_packet(video: Video, packet: Packet | None, tick: int) -> list[av.VideoFrame]:
    started = time.thread_time()
    try:
        frames = video.stream.codec_context.decode(packet)
    except av.FFmpegError as error:
        video.damage_count += 1
        if not video.skips_damage or isinstance(error, MemoryError):
            raise
        frames = []
    size = 0 if packet is None else packet.size
    video.budget.charge(time.thread_time() - started, size, video.seconds(tick))
    video.damage_count += any(frame.is_corrupt for frame in frames)
    return frames


def _drop_misplaced(pictures: Iterator[TimedFrame]) -> Iterator[TimedFrame]:
    """Drop a picture whose timestamp is damaged, so that it is not between its neighbours'."""
    latest = float("-inf")
    for picture, following in pairwise(chain(pictures, [None])):
        assert picture is not None
        if latest < picture[0] and not (following and latest < following[0] <= picture[0]):
            latest = picture[0]
            yield picture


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
