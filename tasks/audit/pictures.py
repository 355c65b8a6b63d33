"""What the frames alone show: black clips, frozen clips and copies."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clipmill.storage.shards import Row
from clipmill.tasks import progress
from clipmill.tasks.arrays import read_frames
from clipmill.tasks.audit.vectors import Vectors, unit
from clipmill.tasks.thumbnails import a_few, shrink

SIDE = 28  # frames are compared at this size, which averages compression noise away
SKETCH_FRAMES = 4
BLACK = 20  # of 255: the brightest cell of a black frame
STILL = 4  # the most by which a cell of a frozen clip changes
COPY = 0.2  # the most by which a copy's cells differ, as a share of the picture's own contrast
LEAST_CONTRAST = 40  # compression noise is no smaller in a dull picture
SAME_SCENE = 0.97  # the cosine of two clips' centred features
SKETCH_WIDTH, CHUNK_CELLS = 64, 2**24


def survey(rows: Sequence[Row]) -> tuple[pd.DataFrame, NDArray[np.uint8]]:
    """Return each clip's share of `black` frames and whether it is `frozen`, and its sketch."""
    states, sketches = [], []
    for frames in read_frames(progress.track(rows, "audit", "clips")):
        small = shrink(frames, SIDE)
        frozen = len(small) > 1 and np.ptp(small, axis=0).max() <= STILL
        states.append(((small.max((1, 2, 3)) <= BLACK).mean(), frozen))
        sketch = shrink(a_few(small, SKETCH_FRAMES), SIDE // 2)
        sketches.append(sketch.reshape(len(sketch), -1))
    return pd.DataFrame(states, columns=["black", "frozen"]), np.array(sketches)


def copies(sketches: NDArray[np.uint8], vectors: Vectors) -> pd.DataFrame:
    """Return pairs of rows, `one` after `other`, that are the `same` pictures or just alike.

    Sketches survive re-encoding, which moves features. Features survive trimming and cropping.
    """
    mix = np.random.default_rng(0).normal(size=(sketches[0].size, SKETCH_WIDTH)).astype(np.float32)
    outlines = np.array([_standard(sketch).ravel() @ mix for sketch in sketches])
    pairs = {pair for each in (unit(outlines - outlines.mean(0)), vectors) for pair in _near(each)}
    found = []
    for one, other in sorted(pairs):
        differences = np.abs(_standard(sketches[one]) - _standard(sketches[other]))
        # Under a fixed camera, two clips differ only in the few cells where something moves.
        same = bool(np.median(np.quantile(differences, 0.99, axis=1)) <= COPY)
        cosine = float(vectors[one] @ vectors[other])
        if same or cosine >= SAME_SCENE:
            found.append((one, other, same, cosine))
    return pd.DataFrame(found, columns=["one", "other", "same", "cosine"])


def _standard(sketch: NDArray[np.uint8]) -> Vectors:
    """Take out brightness and contrast, which re-encoding may change."""
    centred = sketch.astype(np.float32) - np.float32(sketch.mean())
    return centred / max(centred.std(), np.float32(LEAST_CONTRAST))


def _near(vectors: Vectors) -> set[tuple[int, int]]:
    """Pair each row with the nearest one before it, if that is near at all."""
    pairs, step = set(), max(CHUNK_CELLS // len(vectors), 1)
    for first in range(0, len(vectors), step):
        progress.check_stop()
        cosines = vectors[first : first + step] @ vectors[: first + step].T
        cosines[:, first:] = np.tril(cosines[:, first:], -1)
        nearest = cosines.argmax(1)
        for row in np.flatnonzero(cosines[np.arange(len(cosines)), nearest] > 0.8):
            pairs.add((first + int(row), int(nearest[row])))
    return pairs
