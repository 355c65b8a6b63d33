"""Every clip's vectors, in files that are written at the first search and then memory-mapped."""

import tempfile
from collections.abc import Mapping, Sequence
from itertools import batched
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import load_file, save_file
from torch import Tensor

from clipmill.engine import progress
from clipmill.engine.errors import InputError
from clipmill.models.matching import hubness, mean_vectors, similarity
from clipmill.search.collection import Collection
from clipmill.search.space import ClipSpace, Space
from clipmill.storage.bundles import Bundles
from clipmill.storage.shards import Row, read_rows

VERSION = 1  # Raise it when the same features and space give another index.
SHORTLIST = 400  # So many clips are scored frame by frame, after a first pass over their means.
BATCH_CLIPS = 128
FRAMES_FILE, SMALL_FILE = "frames.float16", "clips.safetensors"


class Hits(NamedTuple):
    rows: NDArray[np.int64]
    scores: NDArray[np.float32]
    seconds: NDArray[np.float64]


class Index(NamedTuple):
    """Each field has a row for each clip."""

    frames: Tensor  # [clips, frames, width], in float16
    means: Tensor  # [clips, width], in float16
    hubness: Tensor
    seconds: Tensor  # [clips, frames], when each frame appears in the clip's file

    def search(self, query: Tensor, among: Tensor, top: int, *, is_text: bool) -> Hits:
        """Rank the clips in the rows `among`. Equal scores keep the order of the rows."""
        penalties = self.hubness if is_text else torch.zeros_like(self.hubness)
        rough = (self.means @ query.half()).float() - penalties
        shortlist = rough[among].topk(min(max(top, SHORTLIST), len(among)), sorted=False).indices
        rows = among[shortlist].sort().values
        parts = [self._score(query, part, is_text) for part in rows.split(BATCH_CLIPS)]
        scores, moments = map(torch.cat, zip(*parts, strict=True))
        scores -= penalties[rows]
        best = scores.argsort(descending=True, stable=True)[:top]
        seconds = self.seconds[rows[best], moments[best]]
        return Hits(rows[best].numpy(), scores[best].numpy(), seconds.numpy())

    def _score(self, query: Tensor, rows: Tensor, is_text: bool) -> tuple[Tensor, Tensor]:
        """Return each clip's similarity, and the number of its best frame."""
        frames = self.frames.index_select(0, rows).float()
        scores = similarity(query[None], frames)[0]
        if not is_text:  # An example may be like one moment of a clip, or like all of it.
            scores = scores.maximum(mean_vectors(frames) @ query)
        return scores, (frames @ query).argmax(1)


def open_index(bundles: Bundles, key: str, collection: Collection, space: Space) -> Index:
    try:
        if not bundles.get(key):
            with bundles.writing(key) as folder:
                _write(folder, collection, space)
        return _read(bundles.folder(key))
    except OSError:  # The workspace is read-only, or a run has just emptied its scratch folder.
        with tempfile.TemporaryDirectory() as temporary:
            _write(Path(temporary), collection, space)
            return _read(Path(temporary))


def _read(folder: Path) -> Index:
    small = load_file(folder / SMALL_FILE)
    frames = np.memmap(folder / FRAMES_FILE, np.float16, "c").reshape(*small["seconds"].shape, -1)
    return Index(torch.from_numpy(frames), **small)


@torch.no_grad()
def _write(folder: Path, collection: Collection, space: Space) -> None:
    clip_ids, features = collection.clip_ids.tolist(), collection.features
    order = _in_stored_order(clip_ids, features.rows[0])
    arrays = features.read([clip_ids[row] for row in order])
    clips = zip(progress.track(order, "index", "clips"), arrays, strict=True)
    means, hubs, seconds = [], torch.zeros(len(clip_ids)), _seconds(clip_ids, collection.frames)
    with (folder / FRAMES_FILE).open("wb") as file:
        for batch in batched(clips, BATCH_CLIPS, strict=False):
            rows = [row for row, _ in batch]
            vectors = space.frames(torch.from_numpy(np.stack([array for _, array in batch])))
            if vectors.shape[1] != seconds.shape[1]:
                raise InputError("The features are older than the frames. Run again first.")
            means.append(mean_vectors(vectors).half())
            if isinstance(space, ClipSpace):
                hubs[rows] = hubness(space.bank, vectors)
            for row, clip in zip(rows, vectors.half().numpy(), strict=True):
                file.seek(row * clip.nbytes)
                file.write(clip.data)
    small = {"means": torch.cat(means)[np.argsort(order)], "hubness": hubs, "seconds": seconds}
    save_file(small, folder / SMALL_FILE)


def _seconds(clip_ids: Sequence[str], frames: Mapping[str, Row]) -> Tensor:
    order = _in_stored_order(clip_ids, frames)
    tables = read_rows((frames[clip_ids[row]] for row in order), ["seconds"])
    seconds = np.array([table["seconds"][0].as_py() for table in tables])
    return torch.from_numpy(seconds[np.argsort(order)])


def _in_stored_order(clip_ids: Sequence[str], rows: Mapping[str, Row]) -> list[int]:
    """Return the clips' numbers shard by shard, so that each shard is opened once."""
    places = [(rows[clip_id].shard.name, rows[clip_id].position) for clip_id in clip_ids]
    return sorted(range(len(clip_ids)), key=places.__getitem__)
