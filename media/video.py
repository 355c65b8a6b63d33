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
        self._is_short = self._size < truncation.promised_size(file, self._head)
        self._deadline = time.thread_time() + limits.MAX_CPU_SECONDS
        self._open()
        self.format = self._container.format.name.split(",")[0]
        base = self.stream.time_base or Fraction(1)
        self.time_base = Fraction(base.numerator, base.denominator)
        self.timed = self.format != "avi"
        """Whether packets say when they are shown. If not, their ticks rise in stored order."""
        self.delay = 0
        """The ticks taken off late timestamps. The last picture stays that much longer."""
        self._repairs: list[Callable[[Iterator[Packet]], Iterator[Packet]]] = []
        self._torn_by_seek = 0
        opening = self._opening()
        if opening[0].has_sidedata("palette"):
            opening = self._keep_palettes(opening)
        if self.timed and any(packet.pts is None and packet.dts is None for packet in opening):
            opening = self._fill_in_timestamps()
        elif self.timed and timestamps.are_misplaced(opening, self.stream.codec_context):
            opening = self._sort_timestamps(opening)
        self.first_keyframe = self.tick(opening[0])
        self.origin = self._find_origin(opening)
        """The tick of the first displayed picture."""

    def close(self) -> None:
        self._container.close()

    def tick(self, packet: Packet) -> int:
        tick = packet.pts if self.timed and packet.pts is not None else packet.dts
        if tick is None:
            raise timestamps.Missing
        return tick

    def do_without_timestamps(self) -> None:
        """Count pictures from now on, since packets with no timestamp turned up after the start."""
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
                packets = self._demux(skip=self._torn_by_seek)
                key = next(packets, None)
                if key is not None and self.tick(key) <= tick:
                    return chain([key], packets)
            if tick - back * second < self.first_keyframe:
                break
        return self._rewind()

    def packets_from_keyframe(self, tick: int) -> Iterator[Packet]:
        return dropwhile(lambda p: not (p.is_keyframe and self.tick(p) == tick), self.packets(tick))

    def decoder(self) -> av.VideoCodecContext:
        """The stream's decoder, holding no pictures. Ask after `packets`, which may replace it."""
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
        """The length in the header. It can be absent (0) or wrong, and never places a sample."""
        return (self._container.duration or 0) / av.time_base

    def is_cut_off(self) -> bool:
        """Whether the file stops short of what its header or index describes."""
        entries = self.stream.index_entries
        if self.format == "mov" and len(entries) and not self._is_short:
            # Only the index knows the length of a fragmented MP4.
            last = entries[len(entries) - 1]
            return last.pos + last.size > self._size
        return self._is_short

    def promised_seconds(self) -> float | None:
        """How long a cut-off file that has no index was meant to last, if it shows the cut."""
        return truncation.promised_seconds(self._file, self._head)

    def _open(self) -> None:
        self._file.seek(0)
        try:
            self._container: InputContainer = av.open(
                self._file, "r", options=_DECODER_OPTIONS, container_options=_CONTAINER_OPTIONS
            )
        except av.FFmpegError as error:
            raise ClipError(diagnosis.why_unreadable(self._head, self._is_short)) from error
        if self._is_short and not any(s.codec_context for s in self._container.streams.video):
            raise ClipError(diagnosis.why_unreadable(self._head, self._is_short))
        self.stream = _main_stream(self._container)
        for stream in self._container.streams:
            if stream is not self.stream:
                stream.discard = Discard.all
        decoder = self.stream.codec_context
        limits.check_resolution(decoder.width, decoder.height, limits.MAX_VIDEO_PIXELS)
        decoder.options = dict(_DECODER_OPTIONS)
        decoder.thread_count = 1  # clips are decoded side by side, which costs less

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

    def _opening(self, rewind: bool = False) -> list[Packet]:
        opening = list(islice(self._rewind() if rewind else self._demux(), 2 * MAX_REORDER))
        if not opening:
            raise ClipError("the video has no pictures: it is empty, cut off or damaged")
        return opening

    def _keep_palettes(self, opening: list[Packet]) -> list[Packet]:
        # MOV and Matroska have one palette, in the header. AVI can change it at any picture.
        fixed = self.format in ("mov", "matroska")
        self._repairs.append(Palettes(opening if fixed else self._rewind()).attach)
        return self._opening(rewind=True)

    def _fill_in_timestamps(self) -> list[Packet]:
        self.timed = False
        # A seek lands on the tail of a picture, which comes with the next picture's timestamp.
        self._torn_by_seek = 1
        duration = round(self.picture_ticks())
        self._repairs.append(partial(timestamps.filled_in, usual_duration=duration))
        return self._opening(rewind=True)

    def _sort_timestamps(self, opening: list[Packet]) -> list[Packet]:
        first = min(map(self.tick, opening))
        self.timed = False
        if self.stream.codec_context.name == "mpeg4":
            self.delay = timestamps.encoder_delay(opening)
        self._repairs.append(partial(timestamps.in_order, first=first, delay=self.delay))
        return self._opening(rewind=True)

    def _find_origin(self, opening: list[Packet]) -> int:
        if self.timed and any(self.tick(packet) < self.first_keyframe for packet in opening):
            # Pictures that precede the first keyframe are shown only if they can be decoded.
            decoder = self.decoder()
            for frame in chain.from_iterable(map(decoder.decode, [*opening, None])):
                if frame.pts is not None:
                    return frame.pts
        if not any(packet.is_discard for packet in opening):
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
