"""A clip's frames and features, between arrays and rows."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import tee
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from clipmill.models.backbones.catalogue import layer_shape
from clipmill.storage.fingerprints import digest_bytes
from clipmill.storage.shards import Row, read_rows

Halves = NDArray[np.float16]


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


def feature_row(
    backbones: Sequence[Mapping[str, Halves]],
) -> tuple[dict[str, pa.Array], str, dict[str, Any]]:
    """Return the columns, digest and `info` of one clip, from each backbone's layers."""
    columns = {
        # 64-bit offsets let a whole column be read at once.
        name: pa.LargeListArray.from_arrays([0, values.size], values.ravel())
        for layers in backbones
        for name, values in layers.items()
    }
    embedding = np.hstack([list(layers.values())[-1] for layers in backbones])
    return columns, digest_bytes(embedding.data), {"frames": len(embedding)}


def read_layers(rows: Iterable[Row], layers: Collection[str]) -> Iterator[dict[str, Halves]]:
    """Yield each clip's activations as [frames, ...]. The arrays are read-only."""
    shapes, (rows, again) = {layer: layer_shape(layer) for layer in layers}, tee(rows)
    for row, table in zip(rows, read_rows(again, list(layers)), strict=True):
        frames = row.entry.info.get("frames", -1)
        yield {
            layer: table[layer][0].values.to_numpy().reshape(frames, *shape)
            for layer, shape in shapes.items()
        }


def read_features(rows: Iterable[Row], layers: Sequence[str]) -> Iterator[Halves]:
    """Yield one layer of each clip, or several flat ones side by side."""
    return (side_by_side(found, layers) for found in read_layers(rows, layers))


def side_by_side(found: Mapping[str, NDArray[Any]], layers: Sequence[str]) -> NDArray[Any]:
    return np.hstack([found[layer] for layer in layers]) if len(layers) > 1 else found[layers[0]]
