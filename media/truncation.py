"""Detect from a file's own structure that its end is missing."""

import io
import math
import re
import struct
from typing import BinaryIO

_MAX_BOXES = 8
_MAX_OFFSET = 2**43  # A damaged length can be more than a file system can seek to.
_MATROSKA = b"\x1a\x45\xdf\xa3"
_SEGMENT = b"\x18\x53\x80\x67"
_FLV_DURATION = re.compile(rb"onMetaData.*?\x00\x08duration\x00(.{8})", re.DOTALL)
_FLV_TAGS = (b"\x08", b"\x09", b"\x12")  # sound, picture, metadata
_GIF_EXTENSION, _GIF_PICTURE = b"!", b","


def expected_size(file: BinaryIO, head: bytes) -> int:
    """Return the minimum file size that an MP4, AVI or Matroska header implies, or else 0."""
    if head[4:8] == b"ftyp":
        return _end_of_boxes(file)
    if head.startswith(b"RIFF"):
        length = int.from_bytes(head[4:8], "little")
        return 0 if length == 0xFFFFFFFF else length
    if head.startswith(_MATROSKA) and (field := head.partition(_SEGMENT)[2]):
        width = max(1, 9 - field[0].bit_length())
        unknown = (1 << 7 * width) - 1  # A live recording writes this value.
        length = int.from_bytes(field[:width]) & unknown
        return 0 if length == unknown else len(head) - len(field) + width + length
    return 0


def _end_of_boxes(file: BinaryIO) -> int:
    """Return where the top-level boxes end, stopping at a fragment or a camera's trailer."""
    end = 0
    for _ in range(_MAX_BOXES):
        file.seek(min(end, _MAX_OFFSET))
        box = file.read(16)
        if box[4:8] not in (b"ftyp", b"free", b"wide", b"mdat", b"moov"):
            break
        length = int.from_bytes(box[:4])
        end += int.from_bytes(box[8:]) if length == 1 else length
    return end


def expected_seconds(file: BinaryIO, head: bytes) -> float | None:
    """Return the original duration of a truncated FLV or GIF file, or None if it looks complete.

    A GIF does not state its duration, so a truncated one gives infinity.
    """
    position, size = file.tell(), file.seek(0, io.SEEK_END)
    try:
        if head.startswith(b"GIF8"):
            return math.inf if _gif_is_truncated(file, head, size) else None
        if head.startswith(b"FLV") and (stated := _FLV_DURATION.search(head)):
            seconds: float = struct.unpack(">d", stated[1])[0]  # 0 in a live recording
            return seconds if seconds > _last_flv_second(file, size) + 1 else None
        return None
    finally:
        file.seek(position)  # FFmpeg shares this file object and relies on its position.


def _last_flv_second(file: BinaryIO, size: int) -> float:
    """The time of the last tag, which may be sound, or 0 if the file ends within a tag."""
    file.seek(size - 4)
    length = int.from_bytes(file.read(4))
    file.seek(max(0, size - 4 - length))
    tag = file.read(8)
    if tag[:1] not in _FLV_TAGS or int.from_bytes(tag[1:4]) + 11 != length:
        return 0
    if tag[:1] == b"\x09" and length == 16:  # H.264's end-of-sequence tag: the file is complete.
        return math.inf
    return int.from_bytes(tag[7:8] + tag[4:7]) / 1000


def _gif_is_truncated(file: BinaryIO, head: bytes, size: int) -> bool:
    """Whether the file ends within a block. Some writers merely leave out the closing byte."""
    file.seek(size - 2)
    if file.read(2) == b"\x00;":
        return False
    file.seek(13 + _gif_palette_bytes(head[10:11]))
    while (kind := file.read(1)) in (_GIF_EXTENSION, _GIF_PICTURE):
        flags = file.read(9)[8:] if kind == _GIF_PICTURE else b""
        file.read(_gif_palette_bytes(flags) + 1)
        while (length := file.read(1)) != b"\x00":
            if not length:
                return True
            file.read(length[0])
    return False


def _gif_palette_bytes(flags: bytes) -> int:
    return 6 << (flags[0] & 7) if flags and flags[0] & 0x80 else 0
