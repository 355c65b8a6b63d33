"""An open video: its main stream, the time of its first picture, and seeks that can be trusted."""

import io
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from fractions import Fraction
from functools import partial
from itertools import chain, dropwhile, islice
from typing import BinaryIO

import av
from av.container import InputContainer
from av.stream import Discard, Disposition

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


class Video:
    """The video in a seekable file. Times named `tick` are in the stream's own time base."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._size = file.seek(0, io.SEEK_END)
        file.seek(0)
        self._head = file.read(diagnosis.HEAD_BYTES)
        if reason := diagnosis.known_non_video(self._head):
            raise ClipError(reason)
        self._is_truncated = self._size < truncation.expected_size(file, self._head)
        self._deadline = time.thread_time() + limits.MAX_CPU_SECONDS
        self._open()
        self.format = self._container.format.name.split(",")[0]
        base = self.stream.time_base or Fraction(1)
        self.time_base = Fraction(base.numerator, base.denominator)
        self.has_pts = self.format != "avi"
        """Whether packets have true presentation times. If not, ticks increase in stored order."""
        self.delay = 0
        """The encoder delay subtracted from timestamps. The last picture stays that much longer."""
        self._repairs: list[Callable[[Iterator[Packet]], Iterator[Packet]]] = []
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
        self.origin = self.first_keyframe = self.tick(self._fill_in_timestamps()[0])

    def picture_ticks(self) -> Fraction:
        """How long a picture usually lasts."""
        rate = self.stream.guessed_rate or Fraction(25)
        return Fraction(rate.denominator, rate.numerator) / self.time_base

    def seconds(self, tick: int) -> float:
        return float((tick - self.origin) * self.time_base)

    def tick_at(self, seconds: float) -> int:
        # The microsecond keeps a time that is exactly on a picture's start from being rounded
        # to the picture before it.
        return self.origin + int(Fraction(seconds + 2**-20) / self.time_base)

    def packets(self, tick: int) -> Iterator[Packet]:
        """Packets in stored order, from a keyframe at or before `tick`, or else from the first."""
        tick = max(tick, self.first_keyframe)
        second = max(1, round(1 / self.time_base))
        # A seek may land late or fail, so look at where it did land, and step further back.
        for back in (0, 1, 4, 16, 64, 256, 1024):
            with suppress(av.FFmpegError):
                self._container.seek(tick - back * second, stream=self.stream)
                packets = self._demux(skip=self._skip_after_seek)
                key = next(packets, None)
                if key is not None and self.tick(key) <= tick:
                    return chain([key], packets)
            if tick - back * second < self.first_keyframe:
                break
        return self._rewind()

    def packets_from_keyframe(self, tick: int) -> Iterator[Packet]:
        return dropwhile(lambda p: not (p.is_keyframe and self.tick(p) == tick), self.packets(tick))

    def decoder(self) -> av.VideoCodecContext:
        """Return the flushed decoder. Call this after `packets`, which may reopen the file."""
        decoder = self.stream.codec_context
        decoder.flush_buffers()
        decoder.skip_frame = "DEFAULT"
        return decoder

    def check_time(self) -> None:
        if time.thread_time() > self._deadline:
            raise ClipError(
                f"reading the clip takes more than the limit of {limits.MAX_CPU_SECONDS} s of "
                "processor time; cut it shorter or re-encode it with more keyframes"
            )

    def stated_seconds(self) -> float:
        """The duration in the header. It can be absent (0) or wrong, so only limits use it."""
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

    def _demux(self, skip: int = 0) -> Iterator[Packet]:
        stored = (packet for packet in self._container.demux(self.stream) if packet.size)
        packets: Iterator[Packet] = islice(stored, skip, None)
        for repair in self._repairs:
            packets = repair(packets)
        return dropwhile(lambda packet: not packet.is_keyframe, packets)

    def _rewind(self) -> Iterator[Packet]:
        self.close()
        self._open()
        return self._demux()

    def _read_first_packets(self, rewind: bool = False) -> list[Packet]:
        first_packets = list(islice(self._rewind() if rewind else self._demux(), 2 * MAX_REORDER))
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
