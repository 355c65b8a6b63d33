"""A clip's features, between arrays and rows."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from clipmill.storage.fingerprints import digest, digest_bytes
from clipmill.storage.shards import Row, read_rows

Halves = NDArray[np.float16]


class Layer(NamedTuple):
    name: str
    backbone: str
    shape: tuple[int, ...]  # of one frame; -1 stands for any size
    sparse: bool


def feature_row(layers: Mapping[str, Halves]) -> tuple[dict[str, pa.Array], str, dict[str, Any]]:
    """Return the columns, digest and `info` of one clip, from one backbone's layers."""
    flat = {name: values.ravel() for name, values in layers.items()}
    # 64-bit offsets let a whole column be read at once.
    columns = {name: pa.LargeListArray.from_arrays([0, v.size], v) for name, v in flat.items()}
    content = digest([digest_bytes(values.data) for values in flat.values()])
    return columns, content, {"frames": len(next(iter(layers.values())))}


@dataclass(frozen=True)
class StoredLayers:
    """One layer of some clips, or several flat layers that are read side by side."""

    layers: list[Layer]
    rows: list[Mapping[str, Row]]  # for each layer, by clip id

    @property
    def names(self) -> list[str]:
        return [layer.name for layer in self.layers]

    def only(self, clip_ids: Iterable[str]) -> StoredLayers:
        wanted = list(clip_ids)
        return StoredLayers(self.layers, [{i: rows[i] for i in wanted} for rows in self.rows])

    def read_each(self, clip_ids: Sequence[str]) -> Iterator[tuple[Halves, ...]]:
        """Yield each clip's layers as [frames, ...]. The arrays are read-only."""
        readers = [
            _read(layer, [rows[clip_id] for clip_id in clip_ids])
            for layer, rows in zip(self.layers, self.rows, strict=True)
        ]
        return zip(*readers, strict=True)

    def read(self, clip_ids: Sequence[str]) -> Iterator[Halves]:
        return map(side_by_side, self.read_each(clip_ids))


def _read(layer: Layer, rows: Sequence[Row]) -> Iterator[Halves]:
    for row, table in zip(rows, read_rows(rows, [layer.name]), strict=True):
        frames = row.entry.info.get("frames", -1)
        yield table[layer.name][0].values.to_numpy().reshape(frames, *layer.shape)


def side_by_side(layers: Sequence[NDArray[Any]]) -> NDArray[Any]:
    return np.hstack(layers) if len(layers) > 1 else layers[0]
