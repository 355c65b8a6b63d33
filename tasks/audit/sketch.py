"""A sketch is a clip's frames as small thumbnails. These functions compare two sketches."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d

from clipmill.tasks.audit.vectors import Vectors, unit

SIDE = 28  # Frames are compared at this size in pixels, which averages out compression noise.
LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_BLUR, _LIGHT_BLUR = (
    gaussian_filter1d(np.eye(SIDE, dtype=np.float32), s, axis=0) for s in (1.5, 1)
)


class Sketch:
    """`pixels` is [frames, SIDE, SIDE, 3], and `edges` and `motion` are [frames, SIDE²]."""

    def __init__(self, pixels: NDArray[np.uint8]) -> None:
        self.pixels = pixels
        # A high-pass filter keeps the edges, which a change of lighting leaves in place.
        self.edges = _high_pass(pixels.reshape(-1, 3).astype(np.float32) @ LUMA)
        # Subtracting the mean frame removes a fixed camera's background.
        self.motion: Vectors = self.edges - self.edges.mean(0)

    @cached_property
    def adjustment_basis(self) -> Vectors:
        """An orthonormal basis of `edges` under changes of tone, colour and sharpness."""
        levels = np.moveaxis(self.pixels, -1, 0) / np.float32(128) - 1
        grey = np.tensordot(LUMA, levels, 1)
        squared = grey * grey
        tones = [_high_pass(p) for p in (*levels, squared, squared * grey, squared * squared)]
        softer = _LIGHT_BLUR @ self.edges.reshape(grey.shape) @ _LIGHT_BLUR.T
        return _orthonormal(unit(np.array([row.ravel() for row in (*tones, softer)])))

    @cached_property
    def peak_motion(self) -> float:
        return float(np.abs(self.motion).max())

    @cached_property
    def sharpness(self) -> float:
        frames = self.edges.reshape(-1, SIDE, SIDE)
        soft = _LIGHT_BLUR @ frames @ _LIGHT_BLUR.T
        return float(np.linalg.norm(frames - soft) / (np.linalg.norm(soft) + 1e-6))


def cosine(one: Vectors, other: Vectors) -> float:
    lengths = math.sqrt(float(np.vdot(one, one)) * float(np.vdot(other, other)))
    return float(np.vdot(one, other)) / max(lengths, 1)  # A flat picture resembles nothing.


def similar_colours(one: Sketch, other: Sketch) -> bool:
    """Say whether contrast and colour differ by no more than re-encoding might change them."""
    weaker, stronger = sorted(float(np.linalg.norm(sketch.edges)) for sketch in (one, other))
    first, second = (s.pixels - (s.pixels @ LUMA)[..., None] for s in (one, other))
    difference, *sizes = (np.sqrt(np.square(c).mean()) for c in (first - second, first, second))
    return bool(weaker >= 0.5 * stronger and difference <= 0.5 * max(sizes) + 2)


def whitened_motion_cosine(one: Sketch, other: Sketch) -> float:
    """Return the cosine of two clips' motion after whitening.

    Distinct clips often share their one largest movement, such as a nod or a change of light.
    Only a copy shares the small movements too, and whitening gives those the same weight.
    """
    both = np.vstack([one.motion, other.motion])
    variances, axes = np.linalg.eigh(both @ both.T)
    damped = np.sqrt(variances.clip(min=0) / (variances.mean() + 1e-6) + 0.3)
    return cosine(*np.split((axes / damped) @ axes.T @ both, 2))


class Residual(NamedTuple):
    """The pixel difference of two clips, on a scale of 0 to 255.

    `peak` and `rms` are medians over frames, since a change of frame rate shifts some frames.
    """

    peak: float
    rms: float
    max_peak: float


def residual(one: Sketch, other: Sketch) -> Residual:
    """Compare colours pixel by pixel, after fitting one tone curve and a saturation."""
    # A curve can flatten contrast but not restore it, so fit it to the clip with more contrast.
    other, one = sorted((one, other), key=lambda sketch: np.vdot(sketch.edges, sketch.edges))
    levels = np.moveaxis(one.pixels, -1, 0).astype(np.float32, order="C") / 128 - 1
    squared, chroma = levels * levels, levels - levels.mean(0)
    terms = np.array([np.ones_like(levels), levels, squared, squared * levels, chroma])
    basis = _orthonormal(unit(terms.reshape(len(terms), -1)))
    target = np.moveaxis(other.pixels, -1, 0).astype(np.float32, order="C").ravel()
    errors = np.abs(target - basis @ target @ basis).reshape(3, len(one.pixels), -1)
    peaks, squares = errors.max((0, 2)), np.square(errors).mean((0, 2))
    return Residual(float(np.median(peaks)), float(np.sqrt(np.median(squares))), float(peaks.max()))


class Variation(NamedTuple):
    """Two clips' difference, projected onto the differences between the first and its neighbours.

    Another take of a scene differs as the neighbours do: in pose, position or timing. Compression
    noise may be just as large, but it points in other directions, so its projection is short.
    """

    size: float  # The projection's length, divided by the distance to the nearest neighbour.
    share: float  # The projection's length, divided by that of the whole difference.


def pose_variation(original: Sketch, copy: Sketch, neighbours: Sequence[Sketch]) -> Variation:
    return _variation([sketch.edges for sketch in (copy, *neighbours)], original.adjustment_basis)


def motion_variation(original: Sketch, copy: Sketch, neighbours: Sequence[Sketch]) -> Variation:
    basis = unit(original.motion.reshape(1, -1))
    return _variation([sketch.motion for sketch in (copy, *neighbours)], basis)


def _variation(clips: list[Vectors], basis: Vectors) -> Variation:
    """Remove the span of `basis` from all the clips, and project the first onto the others."""
    if len(clips) == 1:
        return Variation(0, 0)
    rows = np.array(clips).reshape(len(clips), -1)
    rows -= rows @ basis.T @ basis
    lengths = np.linalg.norm(rows, axis=1) + 1e-3
    projected = np.linalg.norm(_orthonormal(unit(rows[1:])) @ rows[0])
    return Variation(float(projected / lengths[1:].min()), float(projected / lengths[0]))


def _high_pass(frames: Vectors) -> Vectors:
    """Subtract a blurred copy from each frame, and return [frames, SIDE²]."""
    blurred = _BLUR @ (frames.reshape(-1, SIDE) @ _BLUR.T).reshape(-1, SIDE, SIDE)
    return np.asarray(frames.ravel() - blurred.ravel(), np.float32).reshape(-1, SIDE * SIDE)


def _orthonormal(rows: Vectors) -> Vectors:
    """Orthonormalise a few long unit rows through their Gram matrix, which is faster than QR."""
    variances, axes = np.linalg.eigh(rows @ rows.T)
    kept = variances > 1e-4
    return np.asarray((axes[:, kept] / np.sqrt(variances[kept])).T @ rows, np.float32)
