"""Convert HDR, wide-gamut and unusually coded colours to those of an ordinary screen.

swscale refuses three of the matrices here. Its own tone mapping takes seconds to set up, which
every clip would pay, and PyAV's FFmpeg has neither zscale nor libplacebo.
"""

from enum import IntEnum

import numpy as np
from av import VideoFrame
from av.video.reformatter import ColorPrimaries, ColorTrc
from numpy.typing import ArrayLike, NDArray

from clipmill.media.errors import ClipError

type Planes = NDArray[np.float64]
"""[3, height, width]"""


class Matrix(IntEnum):
    """The colour matrices that this module converts, with their numbers in ITU-T H.273."""

    YCGCO = 8
    CONSTANT_LUMINANCE = 10
    ICTCP = 14


_LAST_YCBCR_MATRIX = 9
_HDR = (ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67)
_REFERENCE_WHITE_NITS = 203  # ITU-R BT.2408
_DISPLAY_GAMMA = 2.4  # ITU-R BT.1886
_KNEE = 0.75
"""Light above this share of white is compressed, which puts white at 95% of the signal."""

# Each of these takes linear RGB to linear RGB with BT.709's primaries.
_FROM_BT2020 = [[1.6605, -0.5876, -0.0729], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1188]]
_FROM_DISPLAY_P3 = [[1.2249, -0.2249, 0], [-0.0421, 1.0421, 0], [-0.0196, -0.0786, 1.0982]]

# These three are from ITU-R BT.2100, where they are given times 4096.
_RGB_TO_LMS = [[1688, 2146, 262], [683, 2951, 462], [99, 309, 3688]]
_LMS_TO_PQ_ICTCP = [[2048, 2048, 0], [6610, -13613, 7003], [17933, -17390, -543]]
_LMS_TO_HLG_ICTCP = [[2048, 2048, 0], [3625, -7465, 3840], [9500, -9212, -288]]


def need_conversion(frame: VideoFrame) -> bool:
    """Whether swscale alone would refuse the frame or give it the wrong colours."""
    return (
        has_unusual_matrix(frame)
        or frame.color_trc in _HDR
        or frame.color_primaries == ColorPrimaries.BT2020
    )


def has_unusual_matrix(frame: VideoFrame) -> bool:
    """Whether the frame's planes are neither RGB nor plain Y'CbCr."""
    if frame.colorspace in Matrix:
        return not frame.format.is_rgb
    if frame.colorspace > _LAST_YCBCR_MATRIX:
        raise ClipError(
            f"the video's colour matrix (number {frame.colorspace} in H.273) is not supported; "
            "re-encode it as BT.709"
        )
    return False


def to_sdr(pixels: NDArray[np.uint16], source: VideoFrame) -> NDArray[np.uint8]:
    """Convert a frame's 16-bit pixels [height, width, 3] to 8-bit RGB with BT.709's colours.

    The pixels are limited-range YUV if the frame `has_unusual_matrix`, and otherwise RGB.
    """
    planes = np.ascontiguousarray(pixels.transpose(2, 0, 1), np.float64)
    light = _to_bt709(_linear_light(planes, source), source).clip(min=0)
    if source.color_trc in _HDR:
        light = _compress_highlights(light)
    signal = light.clip(max=1) ** (1 / _DISPLAY_GAMMA)
    return np.asarray(np.rint(255 * signal), np.uint8).transpose(1, 2, 0)


def _linear_light(planes: Planes, source: VideoFrame) -> Planes:
    """Return the linear RGB light of a display, where reference white is 1."""
    transfer = source.color_trc
    if not has_unusual_matrix(source):
        return _eotf(planes / 65535, transfer)
    luma, (u, v) = (planes[0] / 256 - 16) / 219, (planes[1:] / 256 - 128) / 224
    match source.colorspace:
        case Matrix.YCGCO:
            return _eotf(np.stack([luma - u + v, luma + u, luma - u - v]), transfer)
        case Matrix.ICTCP:
            coding = _LMS_TO_HLG_ICTCP if transfer == ColorTrc.ARIB_STD_B67 else _LMS_TO_PQ_ICTCP
            lms = _apply_matrix(4096 * np.linalg.inv(coding), np.stack([luma, u, v]))
            return _apply_matrix(4096 * np.linalg.inv(_RGB_TO_LMS), _eotf(lms, transfer))
        case _:
            return _eotf(_from_constant_luminance(luma, u, v), transfer)


def _from_constant_luminance(
    luma: NDArray[np.float64], cb: NDArray[np.float64], cr: NDArray[np.float64]
) -> Planes:
    """Return R'G'B' as in ITU-R BT.2020. Green can only be recovered in linear scene light."""
    red = luma + cr * np.where(cr > 0, 0.9936, 1.7184)
    blue = luma + cb * np.where(cb > 0, 1.5816, 1.9404)
    coded = np.stack([luma, red, blue]).clip(0, 1)
    y, r, b = np.where(coded < 0.081, coded / 4.5, ((coded + 0.099) / 1.099) ** (1 / 0.45))
    g = ((y - 0.2627 * r - 0.0593 * b) / 0.678).clip(min=0)
    return np.stack([red, np.where(g < 0.018, 4.5 * g, 1.099 * g**0.45 - 0.099), blue])


def _eotf(signal: Planes, transfer: int) -> Planes:
    """Apply the display's transfer function, from signal to light. HDR uses ITU-R BT.2100's."""
    signal = signal.clip(0, 1)
    if transfer == ColorTrc.SMPTE2084:
        root = signal ** (32 / 2523)
        ratio = (root - 107 / 128).clip(min=0) / (2413 / 128 - 2392 / 128 * root)
        return np.asarray(ratio ** (8192 / 1305) * (10_000 / _REFERENCE_WHITE_NITS))
    if transfer == ColorTrc.ARIB_STD_B67:
        bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        scene = np.where(signal > 0.5, bright, signal**2 / 3)
        # The system gamma of a 1000-nit display is applied to each channel, as zscale does.
        return scene**1.2 * (1000 / _REFERENCE_WHITE_NITS)
    return signal**_DISPLAY_GAMMA


def _to_bt709(light: Planes, source: VideoFrame) -> Planes:
    primaries = source.color_primaries
    if primaries == ColorPrimaries.SMPTE432:
        return _apply_matrix(_FROM_DISPLAY_P3, light)
    implied = source.color_trc in _HDR or source.colorspace == Matrix.CONSTANT_LUMINANCE
    if primaries == ColorPrimaries.BT2020 or (implied and primaries == ColorPrimaries.UNSPECIFIED):
        return _apply_matrix(_FROM_BT2020, light)
    return light


def _compress_highlights(light: Planes) -> Planes:
    """Bring all light below 1. A pixel's channels are scaled alike, so that its hue is kept."""
    peak = light.max(axis=0).clip(min=_KNEE)
    excess = (peak - _KNEE) / (1 - _KNEE)
    return np.asarray(light * (_KNEE + (1 - _KNEE) * excess / (1 + excess)) / peak)


def _apply_matrix(matrix: ArrayLike, planes: Planes) -> Planes:
    return np.asarray(np.einsum("ij,jhw->ihw", np.asarray(matrix), planes))
