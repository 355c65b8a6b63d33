"""The limits beyond which a file is refused before it can exhaust memory or time."""

from clipmill.media.errors import ClipError

MAX_VIDEO_PIXELS = 8192 * 8192
MAX_IMAGE_PIXELS = 80_000_000
MAX_CLIP_SECONDS = 4 * 3600
MAX_CLIP_PICTURES = 1_000_000
MAX_CPU_SECONDS = 600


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
