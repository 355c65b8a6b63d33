"""Group the clips that are copies of each other, and list pairs that are only very similar."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clipmill.engine.stopping import check_stop
from clipmill.tasks.audit.likeness import MIN_SCENE_CLIPS, is_copy, may_be_copy
from clipmill.tasks.audit.neighbours import nearest, nearest_earlier
from clipmill.tasks.audit.sketch import Sketch, cosine
from clipmill.tasks.audit.vectors import Vectors, unit

PROJECTION_WIDTH, CHUNK_CLIPS, CACHED_SKETCHES = 96, 128, 256
NEIGHBOURS, MOTION_NEIGHBOURS, CANDIDATES_PER_ROUND = 12, 2, 2
NEAR_PICTURE, NEAR_MOTION = 0.65, 0.5  # Neighbours' random projections have at least these cosines.
SIMILAR_FEATURES, SIMILAR_PICTURES = 0.97, 0.92  # A pair with either cosine is reported.


class Neighbour(NamedTuple):
    picture: float
    motion: float
    row: int


def find_copies(
    pixels: NDArray[np.uint8], contents: Sequence[str], blank: NDArray[np.bool_], vectors: Vectors
) -> tuple[NDArray[np.intp], pd.DataFrame]:
    """Return each clip's group, and the pairs of rows `one` and `other` that are only similar.

    Clips with equal `contents` hashes are copies, unless they are `blank`. Groups depend only on
    pixels. The feature `vectors` add similar pairs, since they survive trimming and cropping.
    """
    _, firsts, inverse = np.unique(contents, return_index=True, return_inverse=True)
    rows = np.sort(firsts[~blank[firsts]])
    search = _Search(pixels, rows)
    search.merge_copies()

    pairs = {
        (row, near.row): near.picture
        for row in search.neighbours
        for near in search.unmerged_neighbours(row)[:1]
        if near.picture >= SIMILAR_PICTURES
    }
    for one, other, similarity in nearest_earlier(vectors[rows], SIMILAR_FEATURES):
        pairs[int(rows[one]), int(rows[other])] = similarity
    # Under a fixed camera every clip is very similar to some other, which is not worth reporting.
    kept = {
        tuple(sorted(search.group[list(pair)].tolist())): similarity
        for pair, similarity in pairs.items()
        if not any(search.has_common_scene(row) for row in pair)
    }
    found = [(one, other, similarity) for (other, one), similarity in kept.items() if one != other]
    groups = np.where(blank, np.arange(len(blank)), search.group[firsts[inverse]])
    return groups, pd.DataFrame(found, columns=["one", "other", "cosine"])


class _Search:
    """A group's id is the row of its sharpest clip, which represents it in every comparison.

    Matches are therefore never chained, so a blurred copy cannot link two distinct clips.
    """

    def __init__(self, pixels: NDArray[np.uint8], rows: NDArray[np.intp]) -> None:
        self.group = np.arange(len(pixels))
        self._members: dict[int, list[int]] = {}
        self._sketch = lru_cache(CACHED_SKETCHES)(lambda row: Sketch(pixels[row]))
        self.neighbours: dict[int, list[Neighbour]] = {}
        for row, others in _depth_first(_candidates(pixels, rows)):
            check_stop()
            self.neighbours[row] = sorted((self._measure(row, o) for o in others), reverse=True)

    def merge_copies(self) -> None:
        """Compare each clip with its best candidates, and repeat for the groups that grew."""
        pending = set(self.neighbours)
        while pending:
            pairs = set()
            for row in pending:
                others = self.unmerged_neighbours(row)
                by_motion = sorted(others, key=lambda near: -near.motion)
                for near in (*others[:CANDIDATES_PER_ROUND], *by_motion[:1]):
                    pairs.add((near.picture, min(row, near.row), max(row, near.row)))
            pending = set()
            for picture, one, other in sorted(pairs, reverse=True):
                check_stop()
                if picture >= SIMILAR_PICTURES:
                    pending.update(self._merge_if_copies(*self.group[[one, other]].tolist()))

    def unmerged_neighbours(self, row: int) -> list[Neighbour]:
        """Return a clip's neighbours in other groups, the nearest first."""
        return [n for n in self.neighbours.get(row, []) if self.group[n.row] != self.group[row]]

    def has_common_scene(self, row: int) -> bool:
        rows = [n.row for n in self.unmerged_neighbours(row) if n.picture >= NEAR_PICTURE]
        return len(set(self.group[rows])) >= MIN_SCENE_CLIPS

    def _measure(self, row: int, other: int) -> Neighbour:
        for known in self.neighbours.get(other, []):  # Cosines are symmetric, so reuse them.
            if known.row == row:
                return known._replace(row=other)
        a, b = self._sketch(row), self._sketch(other)
        return Neighbour(cosine(a.edges, b.edges), cosine(a.motion, b.motion), other)

    def _merge_if_copies(self, one: int, other: int) -> list[int]:
        """Merge two groups if they are copies, and return the rows of the merged group."""
        if one == other:
            return []
        rows = {self._sketch(row): row for row in (one, other)}

        def neighbours(sketch: Sketch) -> list[Sketch]:
            listed = self.neighbours.get(rows[sketch], [])[:NEIGHBOURS]
            near = [self._sketch(n.row) for n in listed if self.group[n.row] not in (one, other)]
            distinct = [each for each in near if not may_be_copy(sketch, each)]
            # If a full list of neighbours all look like copies, that is normal for the scene.
            return near if not distinct and len(listed) == NEIGHBOURS else distinct

        first, second = rows
        if not is_copy(first, second, neighbours):
            return []
        members = self._members.pop(one, [one]) + self._members.pop(other, [other])
        sharper = one if first.sharpness >= second.sharpness else other
        self.group[members], self._members[sharper] = sharper, members
        return members


def _depth_first(lists: dict[int, set[int]]) -> Iterator[tuple[int, set[int]]]:
    """Consume `lists` depth first, so that most sketches are still cached when they are needed."""
    stack = list(lists)
    while stack:
        if (row := stack.pop()) in lists:
            yield row, lists[row]
            stack += lists.pop(row)


def _candidates(pixels: NDArray[np.uint8], rows: NDArray[np.intp]) -> dict[int, set[int]]:
    """Return each row's approximate nearest neighbours, found with random projections."""
    shape = pixels[0].size // 3, PROJECTION_WIDTH
    projection = np.random.default_rng(0).standard_normal(shape, np.float32)
    edges, motion = np.zeros((2, len(rows), PROJECTION_WIDTH), np.float32)
    for first in range(0, len(rows), CHUNK_CLIPS):
        check_stop()
        chunk = slice(first, first + CHUNK_CLIPS)
        sketches = [Sketch(pixels[row]) for row in rows[chunk]]
        edges[chunk] = unit(np.array([s.edges.ravel() for s in sketches]) @ projection)
        motion[chunk] = unit(np.array([s.motion.ravel() for s in sketches]) @ projection)
    near = nearest(edges, NEIGHBOURS, NEAR_PICTURE)
    found = {int(rows[i]): set(rows[others].tolist()) for i, others in near.items()}
    # Among many clips of one scene, an adjusted copy may be near its original only in motion.
    crowded = np.array([i for i, others in near.items() if len(others) == NEIGHBOURS], np.intp)
    for i, others in nearest(motion[crowded], MOTION_NEIGHBOURS, NEAR_MOTION).items():
        found[int(rows[crowded[i]])].update(rows[crowded[others]].tolist())
    return found
