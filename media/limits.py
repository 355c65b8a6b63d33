"""The limits beyond which a file is refused before it can exhaust memory or time."""

from clipmill.media.errors import ClipError

MAX_VIDEO_PIXELS = 8192 * 8192
MAX_IMAGE_PIXELS = 80_000_000
MAX_CLIP_SECONDS = 4 * 3600
MAX_CLIP_PICTURES = 1_000_000
MAX_RECORDING_SECONDS = 48 * 3600
MAX_CPU_SECONDS = 600
SPARE_CPU_SECONDS = 30
_CPU_SECONDS_PER_SECOND, _CPU_SECONDS_PER_BYTE = 2, 1e-4


def check_resolution(width: int, height: int, limit: int) -> None:
    if width * height > limit:
        raise ClipError(
            f"the resolution, {width}x{height}, is over the limit of "
            f"{limit / 1e6:.0f} megapixels; scale it down"
        )


def check_length(seconds: float, pictures: int = 0) -> None:
    if seconds > MAX_CLIP_SECONDS or pictures > MAX_CLIP_PICTURES:
        raise ClipError(
            f"the clip is longer than the limit of {MAX_CLIP_SECONDS // 3600} hours or "
            f"{MAX_CLIP_PICTURES:,} pictures; give it a shorter start and end"
        )


def check_recording_length(seconds: float) -> None:
    if seconds > MAX_RECORDING_SECONDS:
        raise ClipError(
            f"the recording is longer than the limit of {MAX_RECORDING_SECONDS // 3600} hours; "
            "give it a shorter start and end"
        )


class DecodingBudget:
    """The processor time that a decoder may use: so much for a clip, and so much for its data.

    Real video that is slow to decode has many bytes. A decompression bomb has few, so it soon runs
    out, however long it claims to be.
    """

    def __init__(self) -> None:
        self._spare = float(SPARE_CPU_SECONDS)
        self._spent_on_clip = self._second = 0.0

    def start_clip(self) -> None:
        self._spent_on_clip = 0.0

    def charge(self, cpu_seconds: float, packet_bytes: int, second: float) -> None:
        """Account for decoding a packet that is shown at `second`."""
        played, self._second = min(abs(second - self._second), 1), second
        earned = _CPU_SECONDS_PER_SECOND * played + _CPU_SECONDS_PER_BYTE * packet_bytes
        self._spare = min(self._spare + earned - cpu_seconds, MAX_CPU_SECONDS)
        self._spent_on_clip += cpu_seconds
        if self._spent_on_clip > MAX_CPU_SECONDS:
            raise ClipError(
                f"reading the clip takes more than the limit of {MAX_CPU_SECONDS} s of "
                "processor time; cut it shorter or re-encode it with more keyframes"
            )
        if self._spare < 0:
            raise ClipError(
                "the video takes far more processor time to decode than its size and length "
                "explain; lower its resolution or frame rate"
            )
