"""One pass over the frames, which finds black and frozen clips and keeps a sketch of each."""

from collections.abc import Sequence
from typing import IO

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clipmill.engine import progress
from clipmill.media.blank import BLACK
from clipmill.media.thumbnails import a_few, shrink
from clipmill.storage.shards import Row, read_rows
from clipmill.tasks.audit.sketch import SIDE
from clipmill.tasks.frames.arrays import read_frames

SKETCH_FRAMES = 16
STILL = 4  # the most by which a cell of a frozen clip changes


def survey(rows: Sequence[Row], scratch: IO[bytes]) -> tuple[pd.DataFrame, NDArray[np.uint8]]:
    """Return each clip's share of `black` frames and whether it is `frozen`, and the sketches.

    A frozen clip is `timeless` if it has only one picture, as a still image does. The sketches are
    [clips, frames, SIDE, SIDE, 3], and are mapped from `scratch` to keep memory bounded.
    """
    states = []
    for row, frames in zip(rows, read_frames(progress.track(rows, "audit", "clips")), strict=True):
        small = _shrink(frames)
        frozen = len(small) > 1 and np.ptp(small, axis=0).max() <= STILL
        black = (small.max((1, 2, 3)) <= BLACK).mean()
        states.append((black, frozen, frozen and _is_timeless(row)))
        scratch.write(a_few(small, SKETCH_FRAMES).tobytes())
    scratch.flush()
    sketches = np.asarray(np.memmap(scratch, np.uint8, "r")).reshape(len(rows), -1, SIDE, SIDE, 3)
    return pd.DataFrame(states, columns=["black", "frozen", "timeless"]), sketches


def _shrink(frames: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Where the size divides evenly, as the default does, sums are far faster than resampling."""
    factor, rest = divmod(frames.shape[1], SIDE)
    if rest:
        return shrink(frames, SIDE)
    bands = frames.reshape(len(frames) * SIDE, factor, -1).sum(1, np.uint16).astype(np.float32)
    average = np.tile(np.eye(3, dtype=np.float32), (factor, 1)) / factor**2
    cells = np.rint(bands.reshape(-1, 3 * factor) @ average)
    return np.asarray(cells, np.uint8).reshape(len(frames), SIDE, SIDE, 3)


def _is_timeless(row: Row) -> bool:
    (table,) = read_rows([row], ["seconds"])
    return not any(table["seconds"][0].as_py())
