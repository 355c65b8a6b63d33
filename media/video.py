"""An open video: its main stream, the time of its first picture, and seeks that can be trusted."""

import io
from collections.abc import Callable, Iterator
from contextlib import suppress
from fractions import Fraction
from functools import partial
from itertools import chain, dropwhile, islice
from typing import BinaryIO

import av
import numpy as np
from av.container import InputContainer
from av.stream import Discard, Disposition
from numpy.typing import ArrayLike, NDArray

from clipmill.media import diagnosis, limits, timestamps, truncation
from clipmill.media.errors import ClipError
from clipmill.media.palettes import Palettes
from clipmill.media.timestamps import MAX_REORDER, Packet

_DECODER_OPTIONS = {"max_pixels": str(limits.MAX_VIDEO_PIXELS)}
# Only self-contained formats and no protocol, so a file cannot name another file or a URL.
# The audio formats are here to be refused as having no video.
_CONTAINER_OPTIONS = {
    "format_whitelist": "mov,matroska,avi,mpegts,mpeg,mpegvideo,flv,asf,ogg,gif,apng,mxf,dv,rm,"
    "nut,ivf,yuv4mpegpipe,mp3,wav,flac,aac",
    "protocol_whitelist": "none",
}
_SEEK_SECONDS = 10
"""Beyond this distance a seek is cheaper than reading up to the next picture."""
_STEPS_BACK_SECONDS = (0, 1, 4, 16, 64, 256, 1024)
_MAX_READ_ERRORS = 10_000
"""After so many at one place in the file, the demuxer is taken to be stuck."""


class Video:
    """The video in a seekable file. Times named `tick` are in the stream's own time base."""

    def __init__(self, file: BinaryIO, *, skips_damage: bool = False) -> None:
        self.skips_damage = skips_damage
        """Whether packets that cannot be read or decoded are passed over, as a player does."""
        self.damage_count = 0
        """How many packets have failed to decode or given a flawed picture so far."""
        self.budget = limits.DecodingBudget()
        self._file = file
        self._size = file.seek(0, io.SEEK_END)
        file.seek(0)
        self._head = file.read(diagnosis.HEAD_BYTES)
        if reason := diagnosis.known_non_video(self._head):
            raise ClipError(reason)
        self._is_truncated = self._size < truncation.expected_size(file, self._head)
        self._open()
        self.format = self._container.format.name.split(",")[0]
        base = self.stream.time_base or Fraction(1)
        self.time_base = Fraction(base.numerator, base.denominator)
        self.has_pts = self.format != "avi"
        """Whether packets have true presentation times. If not, ticks increase in stored order."""
        self.delay = 0
        """The encoder delay subtracted from timestamps. The last picture stays that much longer."""
        self._repairs: list[Callable[[Iterator[Packet]], Iterator[Packet]]] = []
        if self.format == "avi":
            self._repairs.append(lambda packets: timestamps.look_up(packets, self.stream))
        self._skip_after_seek = 0
        first_packets = self._read_first_packets()
        if first_packets[0].has_sidedata("palette"):
            first_packets = self._keep_palettes(first_packets)
        if self.has_pts and any(
            packet.pts is None and packet.dts is None for packet in first_packets
        ):
            first_packets = self._fill_in_timestamps()
        elif self.has_pts and timestamps.are_in_stored_order(
            first_packets, self.stream.codec_context
        ):
            first_packets = self._sort_timestamps(first_packets)
        self.first_keyframe = self.tick(first_packets[0])
        self.origin = self._find_origin(first_packets)
        """The tick of the first displayed picture."""

    def close(self) -> None:
        self._container.close()

    def tick(self, packet: Packet) -> int:
        tick = packet.pts if self.has_pts and packet.pts is not None else packet.dts
        if tick is None:
            raise timestamps.MissingTimestamps
        return tick

    def extrapolate_timestamps(self) -> None:
        """Extrapolate timestamps from now on, because a later packet turned out to have none."""
        if self._skip_after_seek:  # They are extrapolated already.
            raise timestamps.MissingTimestamps
        self.origin = self.first_keyframe = self.tick(self._fill_in_timestamps()[0])

    def picture_ticks(self) -> Fraction:
        """How long a picture usually lasts."""
        rate = self.stream.guessed_rate or Fraction(25)
        return Fraction(rate.denominator, rate.numerator) / self.time_base

    def seconds(self, tick: int) -> float:
        return (tick - self.origin) * self.time_base.numerator / self.time_base.denominator

    def tick_at(self, seconds: float) -> int:
        return int(self.ticks_at(seconds))

    def ticks_at(self, seconds: ArrayLike) -> NDArray[np.int64]:
        # The microsecond keeps a time that is exactly on a picture's start from being rounded
        # to the picture before it.
        ticks = np.add(seconds, 2**-20) * self.time_base.denominator / self.time_base.numerator
        return np.asarray(ticks, np.int64) + self.origin

    def is_shown(self, packet: Packet) -> bool:
        return self.tick(packet) >= self.origin and not packet.is_discard

    def is_worth_seeking(self, keyframe: int, position: int, target: int) -> bool:
        """Whether to seek from `position` to `target`, at the risk of landing on `keyframe`."""
        distance = self.seconds(target) - self.seconds(position)
        return distance > _SEEK_SECONDS and target - position > position - keyframe

    def packets(self, tick: int) -> Iterator[Packet]:
        """Packets in stored order, from a keyframe at or before `tick`, or else from the first."""
        tick = max(tick, self.first_keyframe)
        # A seek may land late or fail, so look at where it did land, and step further back.
        for target in self._seek_targets(tick):
            with suppress(av.FFmpegError):
                self._container.seek(target, stream=self.stream)
                packets = self._demux(skip=self._skip_after_seek)
                if (key := self._find_keyframe(packets, tick)) is not None:
                    return chain([key], packets)
        return self._rewind()

    def packets_between(self, first: int, last: int) -> Iterator[Packet]:
        """The packets from a keyframe before `first`, until none can be shown by `last`."""
        beyond = 0
        for packet in self.packets(first):
            yield packet
            if self.is_shown(packet):
                beyond = beyond + 1 if self.tick(packet) > last else 0
                if beyond > MAX_REORDER:
                    return

    def packets_at_share(self, share: float) -> Iterator[Packet]:
        """The packets that follow this share of an MPEG stream's bytes."""
        self._container.seek(int(share * self._size), unsupported_byte_offset=True)
        return self._demux(skip=1)

    def packets_from_keyframe(self, tick: int) -> Iterator[Packet]:
        return dropwhile(lambda p: not (p.is_keyframe and self.tick(p) == tick), self.packets(tick))

    def decoder(self) -> av.VideoCodecContext:
        """Return the flushed decoder. Call this after `packets`, which may reopen the file."""
        decoder = self.stream.codec_context
        decoder.flush_buffers()
        decoder.skip_frame = "DEFAULT"
        return decoder

    def stated_seconds(self) -> float:
        """The duration in the header. It can be absent (0) or wrong, so it is only a hint."""
        return (self._container.duration or 0) / av.time_base

    def is_cut_off(self) -> bool:
        """Whether the file stops short of what its header or index describes."""
        entries = self.stream.index_entries
        if self.format == "mov" and len(entries) and not self._is_truncated:
            # Only the index knows the length of a fragmented MP4.
            last = entries[len(entries) - 1]
            return last.pos + last.size > self._size
        return self._is_truncated

    def expected_seconds(self) -> float | None:
        """The original duration of a truncated file with no index, or None if it looks whole."""
        return truncation.expected_seconds(self._file, self._head)

    def _open(self) -> None:
        self._file.seek(0)
        try:
            self._container: InputContainer = av.open(
                self._file, "r", options=_DECODER_OPTIONS, container_options=_CONTAINER_OPTIONS
            )
        except av.FFmpegError as error:
            raise ClipError(diagnosis.why_unreadable(self._head, self._is_truncated)) from error
        if self._is_truncated and not any(s.codec_context for s in self._container.streams.video):
            raise ClipError(diagnosis.why_unreadable(self._head, self._is_truncated))
        self.stream = _main_stream(self._container)
        for stream in self._container.streams:
            if stream is not self.stream:
                stream.discard = Discard.all
        decoder = self.stream.codec_context
        limits.check_resolution(decoder.width, decoder.height, limits.MAX_VIDEO_PIXELS)
        decoder.options = dict(_DECODER_OPTIONS)
        decoder.thread_count = 1  # Decoding several clips in parallel is more efficient.

    def _seek_targets(self, tick: int) -> Iterator[int]:
        """Ticks ever further before `tick`, and then before the stated end if that is earlier."""
        second = max(1, round(1 / self.time_base))
        end = self.first_keyframe + round(self.stated_seconds() * second)
        for latest in (tick, end) if self.first_keyframe < end < tick else (tick,):
            for back in _STEPS_BACK_SECONDS:
                yield latest - back * second
                if latest - back * second < self.first_keyframe:
                    return

    def _find_keyframe(self, packets: Iterator[Packet], latest: int) -> Packet | None:
        """Return the first keyframe after a seek, unless it comes after `latest`.

        An MPEG program stream has one timestamp for every 2 KB, and FFmpeg guesses the others. It
        guesses right only from a real one that follows a keyframe, which gives the frame rate.
        """
        guesses_right, knows_rate = self.format != "mpeg" or not self.has_pts, False
        for packet in packets:
            knows_rate |= packet.is_keyframe
            guesses_right |= knows_rate and packet.pos is not None
            if packet.is_keyframe and guesses_right:
                return packet if self.tick(packet) <= latest else None
            if packet.dts is not None and packet.dts > latest:
                break
        return None

    def _stored_packets(self) -> Iterator[Packet]:
        errors = position = 0
        while True:
            try:
                yield from (packet for packet in self._container.demux(self.stream) if packet.size)
                return
            except av.InvalidDataError, av.BlockingIOError:  # MPEG-TS asks to try again.
                errors = errors + 1 if self._file.tell() == position else 1
                position = self._file.tell()
                if not self.skips_damage or errors > _MAX_READ_ERRORS:
                    raise

    def _demux(self, skip: int = 0) -> Iterator[Packet]:
        packets: Iterator[Packet] = islice(self._stored_packets(), skip, None)
        for repair in self._repairs:
            packets = repair(packets)
        return packets

    def _from_next_keyframe(self) -> Iterator[Packet]:
        return dropwhile(lambda packet: not packet.is_keyframe, self._demux())

    def _rewind(self) -> Iterator[Packet]:
        self.close()
        self._open()
        return self._from_next_keyframe()

    def _read_first_packets(self, rewind: bool = False) -> list[Packet]:
        packets = self._rewind() if rewind else self._from_next_keyframe()
        first_packets = list(islice(packets, 2 * MAX_REORDER))
        if not first_packets:
            raise ClipError("the video has no pictures: it is empty, cut off or damaged")
        return first_packets

    def _keep_palettes(self, first_packets: list[Packet]) -> list[Packet]:
        # MOV and Matroska have one palette, in the header. AVI can change it at any picture.
        fixed = self.format in ("mov", "matroska")
        self._repairs.append(Palettes(first_packets if fixed else self._rewind()).attach)
        return self._read_first_packets(rewind=True)

    def _fill_in_timestamps(self) -> list[Packet]:
        self.has_pts = False
        # A seek lands on the tail of a picture, which comes with the next picture's timestamp.
        self._skip_after_seek = 1
        duration = round(self.picture_ticks())
        self._repairs.append(partial(timestamps.fill_in, usual_duration=duration))
        return self._read_first_packets(rewind=True)

    def _sort_timestamps(self, first_packets: list[Packet]) -> list[Packet]:
        first = min(map(self.tick, first_packets))
        self.has_pts = False
        if self.stream.codec_context.name == "mpeg4":
            self.delay = timestamps.encoder_delay(first_packets)
        self._repairs.append(partial(timestamps.sort, first=first, delay=self.delay))
        return self._read_first_packets(rewind=True)

    def _find_origin(self, first_packets: list[Packet]) -> int:
        if self.has_pts and any(
            self.tick(packet) < self.first_keyframe for packet in first_packets
        ):
            # Pictures that precede the first keyframe are shown only if they can be decoded.
            decoder = self.decoder()
            for frame in chain.from_iterable(map(decoder.decode, [*first_packets, None])):
                if frame.pts is not None:
                    return frame.pts
        if not any(packet.is_discard for packet in first_packets):
            return self.first_keyframe
        shown = (
            self.tick(packet)
            for packet in self.packets(self.first_keyframe)
            if not packet.is_discard
        )
        return min(islice(shown, MAX_REORDER), default=self.first_keyframe)


def _main_stream(container: InputContainer) -> av.VideoStream:
    extras = Disposition.attached_pic | Disposition.timed_thumbnails
    streams = [stream for stream in container.streams.video if not stream.disposition & extras]
    if not streams:
        only = ", only sound" if container.streams.audio else ""
        raise ClipError(f"the file has no video stream{only}")
    best = container.streams.best("video")
    stream = next((stream for stream in streams if stream is best), streams[0])
    if stream.codec_context is None:
        raise ClipError("the video's codec is not supported; re-encode it as H.264")
    return stream
