"""A clip's frames, between arrays and rows."""

import math
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from clipmill.storage.shards import Row, read_rows


def frame_columns(pixels: NDArray[np.uint8]) -> dict[str, pa.Array]:
    return {
        "shape": pa.array([list(pixels.shape)], pa.list_(pa.int32())),
        "pixels": pa.array([pixels.tobytes()], pa.large_binary()),
    }


def read_frames(rows: Iterable[Row]) -> Iterator[NDArray[np.uint8]]:
    """Yield each clip's frames as [frames, height, width, 3]. The arrays are read-only."""
    for table in read_rows(rows, ["shape", "pixels"]):
        pixels = np.frombuffer(table["pixels"][0].as_buffer(), np.uint8)
        yield pixels.reshape(table["shape"][0].as_py())


def read_backgrounds(rows: Iterable[Row]) -> NDArray[np.uint8]:
    """Return [clips, side, side], without reading any frame."""
    stored = [table["background"][0].as_py() for table in read_rows(rows, ["background"])]
    side = math.isqrt(len(stored[0]))
    return np.frombuffer(b"".join(stored), np.uint8).reshape(-1, side, side)
