"""Nearest rows by cosine, in bounded memory. All vectors have unit length."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from clipmill.engine import progress
from clipmill.tasks.audit.vectors import Vectors

CHUNK_CELLS = 2**22


def nearest_earlier(vectors: Vectors, least: float) -> Iterator[tuple[int, int, float]]:
    """Yield each row with the nearest one before it and their cosine, if that is `least`."""
    for first, cosines in _triangle(vectors):
        nearest = cosines.argmax(1)
        best = cosines[np.arange(len(cosines)), nearest]
        for row in np.flatnonzero(best >= least):
            yield first + int(row), int(nearest[row]), float(best[row])


def nearest(vectors: Vectors, most: int, least: float) -> dict[int, NDArray[np.intp]]:
    """Return the `most` nearest rows of each row that has any with a cosine of `least`."""
    # In a varied dataset few rows have any, and finding those takes half the work and no sorting.
    best = np.zeros(len(vectors), np.float32)
    for first, cosines in _triangle(vectors):
        end = first + len(cosines)
        best[first:end] = cosines.max(1)
        np.maximum(best[:end], cosines.max(0), out=best[:end])
    rows = np.flatnonzero(best >= least)
    vectors, most, found = vectors[rows], min(most, len(rows)), {}
    for first, end in _chunks(len(rows)):
        cosines = vectors[first:end] @ vectors.T
        np.fill_diagonal(cosines[:, first:], -1)
        for row, own in zip(rows[first:end].tolist(), cosines, strict=True):
            top = np.argpartition(own, -most)[-most:]
            found[row] = rows[top[own[top] >= least]]
    return found


def _triangle(vectors: Vectors) -> Iterator[tuple[int, Vectors]]:
    """Yield the first row of each chunk, and the cosines of its rows with all earlier ones."""
    for first, end in _chunks(len(vectors)):
        cosines = vectors[first:end] @ vectors[:end].T
        cosines[:, first:] = np.tril(cosines[:, first:], -1)
        yield first, cosines


def _chunks(rows: int) -> Iterator[tuple[int, int]]:
    step = max(CHUNK_CELLS // max(rows, 1), 128)
    for first in range(0, rows, step):
        progress.check_stop()
        yield first, min(first + step, rows)
