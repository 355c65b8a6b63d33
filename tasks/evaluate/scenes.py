"""Finding the test clips whose scene is not in training, by comparing backgrounds."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import batched

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter, maximum_filter1d

from clipmill.engine.stopping import check_stop
from clipmill.media.blank import BLACK
from clipmill.storage.shards import Row
from clipmill.tasks.frames.arrays import read_backgrounds

SAME_SCENE = 0.5
"""The least cosine of two views from one camera. Unrelated web videos rarely reach 0.4."""
FINE, COARSE = 0.7, 2  # Edges are the difference of these two blurs, in pixels.
NOISE_LEVEL = 3  # Edges that are fainter, out of 255, count for less.
CHUNK_CLIPS = 2048

Vectors = NDArray[np.float32]


def new_scenes(frames: Mapping[str, Row], test: Sequence[str], training: Sequence[str]) -> set[str]:
    """Return the clips of `test` whose background is like that of no training clip."""
    unmatched = list(_chunks(frames, test))
    for _, known in _chunks(frames, training):
        for number, (clip_ids, vectors) in enumerate(unmatched):
            check_stop()
            is_new = (vectors @ known.T).max(1) < SAME_SCENE
            unmatched[number] = clip_ids[is_new], vectors[is_new]
        if not any(len(clip_ids) for clip_ids, _ in unmatched):
            break
    return {clip_id for clip_ids, _ in unmatched for clip_id in clip_ids.tolist()}


def _chunks(
    frames: Mapping[str, Row], clip_ids: Sequence[str]
) -> Iterator[tuple[NDArray[np.str_], Vectors]]:
    stored_order = sorted(clip_ids, key=lambda clip_id: frames[clip_id].shard)
    for chunk in batched(stored_order, CHUNK_CLIPS, strict=False):
        yield np.array(chunk), edge_vectors(read_backgrounds(frames[clip_id] for clip_id in chunk))


def edge_vectors(backgrounds: NDArray[np.uint8]) -> Vectors:
    """Return a unit vector for each picture. A featureless one gets less, and so matches none."""
    shown = _outside_bars(backgrounds.max(2))[:, :, None]
    shown = shown * _outside_bars(backgrounds.max(1))[:, None, :]

    def blur(pictures: NDArray[np.number], sigma: float) -> Vectors:
        total, weight = (gaussian_filter(p, sigma, axes=(1, 2)) for p in (pictures * shown, shown))
        return np.asarray(total / weight.clip(min=1e-6), np.float32)

    edges = blur(backgrounds, FINE) - blur(backgrounds, COARSE)
    # Unrelated videos share lines that cross the whole picture, such as banners and horizons.
    for axis in (1, 2):
        edges -= np.median(edges * shown, axis, keepdims=True)
    # With even contrast, neither the lighting nor one bright object decides.
    edges *= shown / np.sqrt(blur(edges * edges, COARSE) + NOISE_LEVEL**2)
    vectors = edges.reshape(len(edges), -1)
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1))


def _outside_bars(brightest: NDArray[np.uint8]) -> Vectors:
    """Mark with 1 the rows or columns that neither are black nor touch a black one."""
    return np.asarray(~maximum_filter1d(brightest <= BLACK, 3), np.float32)
