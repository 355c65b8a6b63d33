"""Exact nearest-neighbour search by cosine, in bounded memory. All vectors have unit length."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from clipmill.engine.stopping import check_stop
from clipmill.tasks.audit.vectors import Vectors

COSINES_PER_CHUNK = 2**22


def nearest_earlier(vectors: Vectors, threshold: float) -> Iterator[tuple[int, int, float]]:
    """Yield (row, nearest earlier row, cosine) wherever that cosine is at least `threshold`."""
    for first, cosines in _lower_triangle(vectors):
        for row in np.flatnonzero(cosines.max(1) >= threshold):
            yield first + int(row), int(cosines[row].argmax()), float(cosines[row].max())


def nearest(vectors: Vectors, count: int, threshold: float) -> dict[int, NDArray[np.intp]]:
    """Map rows to their `count` nearest rows, leaving out any cosine below `threshold`."""
    # In a varied dataset few rows have neighbours, so a cheaper first pass finds those rows.
    best = np.zeros(len(vectors), np.float32)
    for first, cosines in _lower_triangle(vectors):
        end = first + len(cosines)
        best[first:end] = cosines.max(1)
        np.maximum(best[:end], cosines.max(0), out=best[:end])
    rows = np.flatnonzero(best >= threshold)
    vectors, count, found = vectors[rows], min(count, len(rows)), {}
    for first, end in _chunks(len(rows)):
        cosines = vectors[first:end] @ vectors.T
        np.fill_diagonal(cosines[:, first:], -1)
        for row, row_cosines in zip(rows[first:end].tolist(), cosines, strict=True):
            top = np.argpartition(row_cosines, -count)[-count:]
            found[row] = rows[top[row_cosines[top] >= threshold]]
    return found


def _lower_triangle(vectors: Vectors) -> Iterator[tuple[int, Vectors]]:
    """Yield the first row of each chunk, and the cosines of its rows with all earlier ones."""
    for first, end in _chunks(len(vectors)):
        cosines = vectors[first:end] @ vectors[:end].T
        cosines[:, first:] = np.tril(cosines[:, first:], -1)
        yield first, cosines


def _chunks(rows: int) -> Iterator[tuple[int, int]]:
    step = max(COSINES_PER_CHUNK // max(rows, 1), 128)
    for first in range(0, rows, step):
        check_stop()
        yield first, min(first + step, rows)
