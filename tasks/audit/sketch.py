"""A clip's frames at a small size, and the measures by which two clips are compared."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d

from clipmill.tasks.audit.vectors import Vectors, unit

SIDE = 28  # frames are compared at this size, which averages compression noise away
LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_BLUR, _SOFTEN = (gaussian_filter1d(np.eye(SIDE, dtype=np.float32), s, axis=0) for s in (1.5, 1))


class Sketch:
    """One clip. `pixels` is [frames, SIDE, SIDE, 3], and the other arrays are [frames, cells]."""

    def __init__(self, pixels: NDArray[np.uint8]) -> None:
        self.pixels = pixels
        self.detail = _high_pass(pixels.reshape(-1, 3).astype(np.float32) @ LUMA)
        """The edges of each frame, which a change of lighting leaves in place."""
        self.motion: Vectors = self.detail - self.detail.mean(0)
        """What changes within the clip. A fixed camera's background cancels out."""

    @cached_property
    def retouching(self) -> Vectors:
        """A basis of what a change of tone, colour or sharpness does to `detail`."""
        levels = np.moveaxis(self.pixels, -1, 0) / np.float32(128) - 1
        grey = np.tensordot(LUMA, levels, 1)
        squared = grey * grey
        tones = [_high_pass(p) for p in (*levels, squared, squared * grey, squared * squared)]
        softer = _SOFTEN @ self.detail.reshape(grey.shape) @ _SOFTEN.T
        return _orthonormal(unit(np.array([row.ravel() for row in (*tones, softer)])))

    @cached_property
    def movement(self) -> float:
        """The largest change of any cell."""
        return float(np.abs(self.motion).max())

    @cached_property
    def sharpness(self) -> float:
        frames = self.detail.reshape(-1, SIDE, SIDE)
        soft = _SOFTEN @ frames @ _SOFTEN.T
        return float(np.linalg.norm(frames - soft) / (np.linalg.norm(soft) + 1e-6))


def cosine(one: Vectors, other: Vectors) -> float:
    lengths = math.sqrt(float(np.vdot(one, one)) * float(np.vdot(other, other)))
    return float(np.vdot(one, other)) / max(lengths, 1)  # a flat picture resembles nothing


def similar_colours(one: Sketch, other: Sketch) -> bool:
    """Whether contrast and colour differ by no more than re-encoding might change them."""
    weaker, stronger = sorted(float(np.linalg.norm(sketch.detail)) for sketch in (one, other))
    first, second = (s.pixels - (s.pixels @ LUMA)[..., None] for s in (one, other))
    difference, *sizes = (np.sqrt(np.square(c).mean()) for c in (first - second, first, second))
    return bool(weaker >= 0.5 * stronger and difference <= 0.5 * max(sizes) + 2)


def fine_motion(one: Sketch, other: Sketch) -> float:
    """Return the correlation of two clips' motion after whitening.

    Distinct clips often share their one largest movement, such as a nod or a change of light.
    Only a copy shares the small movements too, and whitening gives those the same weight.
    """
    both = np.vstack([one.motion, other.motion])
    variances, axes = np.linalg.eigh(both @ both.T)
    damped = np.sqrt(variances.clip(min=0) / (variances.mean() + 1e-6) + 0.3)
    return cosine(*np.split((axes / damped) @ axes.T @ both, 2))


class Residual(NamedTuple):
    """The difference of two clips, in levels of 255."""

    peak: float  # of the median frame, since at another frame rate some frames are other moments
    rms: float  # likewise
    worst: float  # the peak of all frames


def residual(one: Sketch, other: Sketch) -> Residual:
    """Compare colours cell by cell, after fitting one tone curve and a saturation."""
    # A curve can flatten contrast but not restore it, so it starts from the clip with more.
    other, one = sorted((one, other), key=lambda sketch: np.vdot(sketch.detail, sketch.detail))
    levels = np.moveaxis(one.pixels, -1, 0).astype(np.float32, order="C") / 128 - 1
    squared, chroma = levels * levels, levels - levels.mean(0)
    terms = np.array([np.ones_like(levels), levels, squared, squared * levels, chroma])
    basis = _orthonormal(unit(terms.reshape(len(terms), -1)))
    wanted = np.moveaxis(other.pixels, -1, 0).astype(np.float32, order="C").ravel()
    left = np.abs(wanted - basis @ wanted @ basis).reshape(3, len(one.pixels), -1)
    peaks, squares = left.max((0, 2)), np.square(left).mean((0, 2))
    return Residual(float(np.median(peaks)), float(np.sqrt(np.median(squares))), float(peaks.max()))


class Variation(NamedTuple):
    """The part of two clips' difference that is of the kind by which their neighbours differ.

    Another take of a scene differs as the neighbours do: in pose, position or timing. Compression
    noise may be just as large, but it points elsewhere, so little of it lies in that part.
    """

    size: float  # relative to the distance of the nearest neighbour
    share: float  # of the whole difference


def pose_variation(original: Sketch, copy: Sketch, neighbours: Sequence[Sketch]) -> Variation:
    return _variation([sketch.detail for sketch in (copy, *neighbours)], original.retouching)


def motion_variation(original: Sketch, copy: Sketch, neighbours: Sequence[Sketch]) -> Variation:
    own = unit(original.motion.reshape(1, -1))
    return _variation([sketch.motion for sketch in (copy, *neighbours)], own)


def _variation(clips: list[Vectors], original: Vectors) -> Variation:
    """Take the basis `original` out of all the clips, and project the first on the others."""
    if len(clips) == 1:
        return Variation(0, 0)
    rows = np.array(clips).reshape(len(clips), -1)
    rows -= rows @ original.T @ original
    lengths = np.linalg.norm(rows, axis=1) + 1e-3
    along = np.linalg.norm(_orthonormal(unit(rows[1:])) @ rows[0])
    return Variation(float(along / lengths[1:].min()), float(along / lengths[0]))


def _high_pass(frames: Vectors) -> Vectors:
    """Return [frames, cells] from the cells of whole frames in any shape."""
    blurred = _BLUR @ (frames.reshape(-1, SIDE) @ _BLUR.T).reshape(-1, SIDE, SIDE)
    return np.asarray(frames.ravel() - blurred.ravel(), np.float32).reshape(-1, SIDE * SIDE)


def _orthonormal(rows: Vectors) -> Vectors:
    """Return a basis of a few long unit rows. Their Gram matrix gives it far sooner than QR."""
    variances, axes = np.linalg.eigh(rows @ rows.T)
    kept = variances > 1e-4
    return np.asarray((axes[:, kept] / np.sqrt(variances[kept])).T @ rows, np.float32)
