"""Why a file cannot be read, in plain words. FFmpeg says little more than "invalid data"."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import av

from clipmill.media.errors import ClipError
from clipmill.media.limits import MAX_VIDEO_PIXELS

HEAD_BYTES = 512
WEB_PAGE = "the file is a web page, not a video"
CUT_OFF = "the file is cut off (truncated), as by an interrupted download or copy"

_CAUSES = {
    rb"\Z": "the file is empty",
    rb"(\xef\xbb\xbf)?\s*<(!doctype html|html|head|body)": WEB_PAGE,
    rb"version https://git-lfs": "the file is a Git LFS pointer, not a video; run `git lfs pull`",
    rb"#EXTM3U|ffconcat|.*<MPD": "the file is a playlist, not a video; list the videos themselves",
    rb"....ftyp(hei[cx]|mif1)": "HEIF images are not supported; convert it to JPEG",
    rb"\x00\x00\x00\x01[\x09\x27\x40\x46\x67]": (
        "the file is a raw video stream with no timestamps; put it in an MP4 container"
    ),
}


@contextmanager
def explained() -> Iterator[None]:
    """Turn whatever a bad file raises into a `ClipError`. Errors of the disk pass through."""
    try:
        yield
    except MemoryError as error:
        raise ClipError("there was not enough memory to decode it", permanent=False) from error
    except av.ArgumentError as error:  # This is how a decoder reports an oversized picture.
        raise ClipError(
            "the video is damaged, or its resolution is over the limit of "
            f"{MAX_VIDEO_PIXELS / 1e6:.0f} megapixels"
        ) from error
    except av.FFmpegError as error:  # Some of these are also OSErrors, so they come first.
        raise ClipError(f"the video is damaged and cannot be decoded: {error.strerror}") from error
    except ClipError, OSError:
        raise
    except Exception as error:  # A malformed file can make a parser raise anything.
        raise ClipError(f"the file is damaged ({type(error).__name__})") from error


def known_non_video(head: bytes) -> str | None:
    """The reason to refuse a file without showing it to FFmpeg, if there is one."""
    flags = re.DOTALL | re.IGNORECASE
    return next((why for start, why in _CAUSES.items() if re.match(start, head, flags)), None)


def why_unreadable(head: bytes, is_truncated: bool) -> str:
    """The reason why FFmpeg could not open a file."""
    if head[4:8] == b"ftyp":
        return "the MP4 file is cut off (truncated) or damaged: it has no readable index"
    if is_truncated:
        return CUT_OFF
    return "the file is not a video or image in a supported format"
