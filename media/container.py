"""A video file as FFmpeg reads it: its main stream, that stream's packets, and what is missing."""

import io
from collections.abc import Iterator
from typing import BinaryIO

import av
from av.container import InputContainer
from av.stream import Discard, Disposition

from clipmill.media import diagnosis, limits, truncation
from clipmill.media.errors import ClipError
from clipmill.media.timestamps import Packet

_DECODER_OPTIONS = {"max_pixels": str(limits.MAX_VIDEO_PIXELS)}
# Only self-contained formats and no protocol, so a file cannot name another file or a URL.
# The audio formats are here to be refused as having no video.
_CONTAINER_OPTIONS = {
    "format_whitelist": "mov,matroska,avi,mpegts,mpeg,mpegvideo,flv,asf,ogg,gif,apng,mxf,dv,rm,"
    "nut,ivf,yuv4mpegpipe,mp3,wav,flac,aac",
    "protocol_whitelist": "none",
}
_MAX_READ_ERRORS = 10_000
"""After so many at one place in the file, the demuxer is taken to be stuck."""


class Container:
    def __init__(self, file: BinaryIO, *, skips_damage: bool) -> None:
        self._skips_damage = skips_damage
        self._file = file
        self._size = file.seek(0, io.SEEK_END)
        file.seek(0)
        self._head = file.read(diagnosis.HEAD_BYTES)
        if reason := diagnosis.known_non_video(self._head):
            raise ClipError(reason)
        self._is_truncated = self._size < truncation.expected_size(file, self._head)
        self._open()
        self.format = self._container.format.name.split(",")[0]

    def close(self) -> None:
        self._container.close()

    def rewind(self) -> None:
        """Open the file again, which makes a new `stream` and decoder."""
        self.close()
        self._open()

    def seek(self, tick: int) -> None:
        self._container.seek(tick, stream=self.stream)

    def seek_to_share(self, share: float) -> None:
        """Go to a share of the file's bytes. Only MPEG streams can be read from anywhere."""
        self._container.seek(int(share * self._size), unsupported_byte_offset=True)

    def packets(self) -> Iterator[Packet]:
        """The stream's packets from where the last read or seek left off."""
        errors = position = 0
        while True:
            try:
                yield from (packet for packet in self._container.demux(self.stream) if packet.size)
                return
            except av.InvalidDataError, av.BlockingIOError:  # MPEG-TS asks to try again.
                errors = errors + 1 if self._file.tell() == position else 1
                position = self._file.tell()
                if not self._skips_damage or errors > _MAX_READ_ERRORS:
                    raise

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
