"""Reading a clip's frames or features back as arrays."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from clipmill.models.catalogue import LAYERS
from clipmill.storage.shards import Row, read_rows


def read_frames(rows: Iterable[Row]) -> Iterator[NDArray[np.uint8]]:
    """Yield each clip's frames as [frames, height, width, 3]. The arrays are read-only."""
    for table in read_rows(rows, ["shape", "pixels"]):
        pixels = np.frombuffer(table["pixels"][0].as_buffer(), np.uint8)
        yield pixels.reshape(table["shape"][0].as_py())


def read_features(rows: Iterable[Row], layer: str) -> Iterator[NDArray[np.float16]]:
    """Yield each clip's activations as [frames, *LAYERS[layer]]. The arrays are read-only."""
    for table in read_rows(rows, [layer]):
        yield table[layer][0].values.to_numpy().reshape(-1, *LAYERS[layer])


def as_list(array: NDArray[Any]) -> pa.Array:
    """Wrap an array as one flat list value. 64-bit offsets let a whole column be read at once."""
    return pa.LargeListArray.from_arrays([0, array.size], array.ravel())
