"""Turn a decoded frame or an image file into an upright RGB square."""

import math
from functools import partial
from pathlib import Path
from typing import BinaryIO

import numpy as np
from av import VideoFrame
from av.video.reformatter import ColorRange, Colorspace, Interpolation, VideoReformatter
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from clipmill.media import colours, limits
from clipmill.media.errors import ClipError

# Only these are allowed, because Pillow hands some other formats to outside programs.
_IMAGE_FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP", "AVIF")
# Without the last two flags, the pixels depend on the processor's vector instructions.
_SCALING = (
    Interpolation.BILINEAR
    | Interpolation.FULL_CHR_H_INT
    | Interpolation.ACCURATE_RND
    | Interpolation.BITEXACT
)


def from_frame(frame: VideoFrame, size: int, scaler: VideoReformatter) -> NDArray[np.uint8]:
    """The frame as [size, size, 3], converted by its own colour tags."""
    resize = partial(scaler.reformat, frame, size, size, interpolation=_SCALING, threads=1)
    if not colours.need_conversion(frame):
        # When downscaling, planar output has the same pixels and is more than twice as fast.
        small = resize("gbrp" if frame.height > 1.05 * size else "rgb24")
        pixels = np.asarray(small.to_ndarray(), np.uint8)
    else:
        if colours.has_unusual_matrix(frame):
            # Given the same matrix on both sides, swscale resizes without converting colours.
            same = Colorspace.ITU709
            small = resize("yuv444p16le", same, same, dst_color_range=ColorRange.MPEG)
        else:
            small = resize("gbrp16le")
        pixels = colours.to_sdr(np.asarray(small.to_ndarray(), np.uint16), frame)
    matrix = small.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return pixels
    # `frame.rotation` would report a mirror image as a rotation by 180 degrees.
    xx, xy, _, yx, yy = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    if abs(xy) > abs(xx):
        pixels, xx, yy = pixels.swapaxes(0, 1), yx, xy
    return pixels[:: int(math.copysign(1, yy)), :: int(math.copysign(1, xx))]


def from_image(file: BinaryIO, size: int) -> NDArray[np.uint8] | None:
    """The still image in a file as [size, size, 3], or None if it holds something else."""
    try:
        with Image.open(file, formats=_IMAGE_FORMATS) as image:
            if image.format in ("PNG", "AVIF", "WEBP") and getattr(image, "is_animated", False):
                if image.format == "PNG":
                    return None
                raise ClipError(f"animated {image.format} is not supported; convert it to MP4")
            limits.check_resolution(*image.size, limits.MAX_IMAGE_PIXELS)
            ImageOps.exif_transpose(image, in_place=True)
            return np.asarray(_opaque_rgb(image).resize((size, size), Image.Resampling.BILINEAR))
    except UnidentifiedImageError:
        return None
    except Image.DecompressionBombError as error:
        raise ClipError(
            f"the resolution is over the limit of {limits.MAX_IMAGE_PIXELS / 1e6:.0f} megapixels; "
            "scale it down"
        ) from error
    except OSError as error:
        if error.errno:  # This is a disk error. Pillow's own errors have no errno.
            raise
        raise ClipError("the image is cut off (truncated) or damaged") from error


def thumbnail(path: Path, side: int) -> tuple[tuple[int, int], NDArray[np.uint8]]:
    """An image file's width and height, and a rough [side, side, 3] copy that is quick to make."""
    try:
        if not path.is_file():  # Opening a pipe would block.
            raise ClipError("the path is not a regular file")
        with Image.open(path, formats=_IMAGE_FORMATS) as image:
            size = image.size
            limits.check_resolution(*size, limits.MAX_IMAGE_PIXELS)
            image.draft("RGB", (4 * side, 4 * side))
            return size, np.asarray(_opaque_rgb(image).resize((side, side), Image.Resampling.BOX))
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise ClipError("the image cannot be read") from error


def _opaque_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I;16"):  # `convert` would clip these to white
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if not image.has_transparency_data:
        return image.convert("RGB")
    rgba = image.convert("RGBA")
    white = Image.new("RGB", image.size, "white")
    white.paste(rgba, mask=rgba)
    return white
