"""Decode the pictures that are on screen at given ticks, and as few others as possible."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice

from av import VideoFrame

from clipmill.tasks.errors import ClipError
from clipmill.tasks.frames.timeline import Timeline
from clipmill.tasks.frames.video import MAX_REORDER, Video

# In HEVC a "non-reference" picture can still be a reference for a higher temporal layer.
_SAFE_TO_SKIP = {"h264", "mpeg1video", "mpeg2video"}
_SEEK_SECONDS = 10
"""Beyond this distance a seek is cheaper than decoding up to the next picture."""


def decode_quickly(
    video: Video, timeline: Timeline, ticks: set[int]
) -> Iterator[tuple[int, VideoFrame]]:
    """The frames with exactly these ticks. One is left out if its packet holds no picture."""
    for first, last in _runs(timeline, ticks):
        if last < len(timeline.packets):
            packets = iter(timeline.packets[first : last + 1])
        else:
            packets = video.packets_from_keyframe(timeline.entries[first].tick)
        decoder = video.decoder()
        can_skip = decoder.name in _SAFE_TO_SKIP
        for packet in chain(islice(packets, last - first + 1), [None]):
            video.check_time()
            unwanted = packet is not None and packet.pts not in ticks
            decoder.skip_frame = "NONREF" if can_skip and unwanted else "DEFAULT"
            for frame in decoder.decode(packet):
                if frame.pts in ticks and not frame.is_corrupt:
                    yield frame.pts, frame


def _runs(timeline: Timeline, ticks: set[int]) -> list[tuple[int, int]]:
    """The first and last entry of each stretch from a keyframe to its last wanted picture."""
    runs: list[tuple[int, int]] = []
    keys = [0]
    for index, entry in enumerate(timeline.entries):
        if entry.key:
            keys.append(index)
        if entry.shown and entry.tick in ticks:
            # In an open GOP, a picture shown before its keyframe needs the GOP before it too.
            first = next((k for k in reversed(keys) if timeline.entries[k].tick <= entry.tick), 0)
            if runs and first <= runs[-1][1]:
                first = min(first, runs.pop()[0])
            runs.append((first, index))
    return runs


def decode_fully(video: Video, ticks: Sequence[int]) -> Iterator[tuple[int, VideoFrame]]:
    """For each of the sorted ticks, the frame that a player shows and the tick it appeared at."""
    frames: Iterator[tuple[int, VideoFrame]] = iter(())
    current = ahead = None
    for tick in ticks:
        if current is None or (ahead and (tick - ahead[0]) * video.time_base > _SEEK_SECONDS):
            frames = _play(video, tick)
            current, ahead = next(frames, None), next(frames, None)
        while ahead and ahead[0] <= tick:
            current, ahead = ahead, next(frames, None)
        if current is None or current[1].is_corrupt or video.origin < tick < current[0]:
            raise ClipError(
                f"the video is damaged: the picture at {video.seconds(tick):g} s cannot be decoded"
            )
        yield current


def _play(video: Video, tick: int) -> Iterator[tuple[int, VideoFrame]]:
    """Every frame with its tick, from some way before `tick`."""
    rate = video.stream.guessed_rate or 25
    packets = video.packets(tick - int(MAX_REORDER / rate / video.time_base))
    decoder = video.decoder()
    slots: list[int] = []
    slot = -1
    for packet in chain(packets, [None]):
        video.check_time()
        if packet is not None:
            slots.append(video.tick(packet))
        for frame in decoder.decode(packet):
            if video.timed and frame.pts is not None:
                yield frame.pts, frame
            else:
                # Pictures come out in display order, a fixed number of packets after their slot.
                slot = max(slot + 1, len(slots) - (packet is not None) - decoder.reorder_depth)
                yield slots[min(slot, len(slots) - 1)], frame
