"""The search that gathers copies into groups, and lists the clips that are only very alike."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clipmill.engine import progress
from clipmill.tasks.audit.likeness import CROWD, is_copy, may_be_copy
from clipmill.tasks.audit.neighbours import nearest, nearest_earlier
from clipmill.tasks.audit.sketch import Sketch, cosine
from clipmill.tasks.audit.vectors import Vectors, unit

WIDTH, CHUNK, CACHED = 96, 128, 256
NEIGHBOURS, BY_MOTION, TRIED = 12, 2, 2
NEAR, NEAR_MOTION = 0.65, 0.5  # cosines of the random projections of detail and of motion
ALIKE_FEATURES, ALIKE_PICTURES = 0.97, 0.92


class Neighbour(NamedTuple):
    picture: float
    motion: float
    row: int


def find_copies(
    pixels: NDArray[np.uint8], contents: Sequence[str], blank: NDArray[np.bool_], vectors: Vectors
) -> tuple[NDArray[np.intp], pd.DataFrame]:
    """Return each clip's group, and the pairs of rows `one` and `other` that are only alike.

    Clips with equal `contents` are copies, unless they are `blank`. The groups rest on pixels
    alone. The feature `vectors` add pairs, since they survive trimming and cropping.
    """
    _, firsts, inverse = np.unique(contents, return_index=True, return_inverse=True)
    rows = np.sort(firsts[~blank[firsts]])
    search = _Search(pixels, rows)
    search.gather()

    pairs = {
        (row, near.row): near.picture
        for row in search.neighbours
        for near in search.outsiders(row)[:1]
        if near.picture >= ALIKE_PICTURES
    }
    for one, other, alike in nearest_earlier(vectors[rows], ALIKE_FEATURES):
        pairs[int(rows[one]), int(rows[other])] = alike
    # Under a fixed camera every clip is very like some other, which is not worth a finding.
    kept = {
        tuple(sorted(search.group[list(pair)].tolist())): alike
        for pair, alike in pairs.items()
        if not any(search.is_crowded(row) for row in pair)
    }
    found = [(one, other, alike) for (other, one), alike in kept.items() if one != other]
    groups = np.where(blank, np.arange(len(blank)), search.group[firsts[inverse]])
    return groups, pd.DataFrame(found, columns=["one", "other", "cosine"])


class _Search:
    """A group is named by the row of its sharpest clip, which stands for it in every comparison.

    Copies are therefore never chained: a blurred one cannot join two distinct clips.
    """

    def __init__(self, pixels: NDArray[np.uint8], rows: NDArray[np.intp]) -> None:
        self.group = np.arange(len(pixels))
        self._members: dict[int, list[int]] = {}
        self._sketch = lru_cache(CACHED)(lambda row: Sketch(pixels[row]))
        self.neighbours: dict[int, list[Neighbour]] = {}
        for row, others in _by_neighbourhood(_shortlists(pixels, rows)):
            progress.check_stop()
            self.neighbours[row] = sorted((self._measure(row, o) for o in others), reverse=True)

    def gather(self) -> None:
        """Try each clip's likeliest partners, and go on with the clips of groups that grew."""
        waiting = set(self.neighbours)
        while waiting:
            pairs = set()
            for row in waiting:
                others = self.outsiders(row)
                by_motion = sorted(others, key=lambda near: -near.motion)
                for near in (*others[:TRIED], *by_motion[:1]):
                    pairs.add((near.picture, min(row, near.row), max(row, near.row)))
            waiting = set()
            for picture, one, other in sorted(pairs, reverse=True):
                progress.check_stop()
                if picture >= ALIKE_PICTURES:
                    waiting.update(self._join(int(self.group[one]), int(self.group[other])))

    def outsiders(self, row: int) -> list[Neighbour]:
        """Return a clip's neighbours in other groups, the nearest first."""
        return [n for n in self.neighbours.get(row, []) if self.group[n.row] != self.group[row]]

    def is_crowded(self, row: int) -> bool:
        return len({self.group[n.row] for n in self.outsiders(row) if n.picture >= NEAR}) >= CROWD

    def _measure(self, row: int, other: int) -> Neighbour:
        for known in self.neighbours.get(other, []):
            if known.row == row:
                return known._replace(row=other)
        a, b = self._sketch(row), self._sketch(other)
        return Neighbour(cosine(a.detail, b.detail), cosine(a.motion, b.motion), other)

    def _join(self, one: int, other: int) -> list[int]:
        """Merge two groups if they are copies, and return the rows of the merged group."""
        if one == other:
            return []
        rows = {self._sketch(row): row for row in (one, other)}

        def neighbours(sketch: Sketch) -> list[Sketch]:
            listed = self.neighbours.get(rows[sketch], [])[:NEIGHBOURS]
            near = [self._sketch(n.row) for n in listed if self.group[n.row] not in (one, other)]
            distinct = [each for each in near if not may_be_copy(sketch, each)]
            # Where every neighbour looks like a copy, such likeness is what is usual.
            return near if not distinct and len(listed) == NEIGHBOURS else distinct

        first, second = rows
        if not is_copy(first, second, neighbours):
            return []
        members = self._members.pop(one, [one]) + self._members.pop(other, [other])
        sharper = one if first.sharpness >= second.sharpness else other
        self.group[members], self._members[sharper] = sharper, members
        return members


def _by_neighbourhood(lists: dict[int, set[int]]) -> Iterator[tuple[int, set[int]]]:
    """Empty `lists` depth first, so that most sketches are still cached when they are needed."""
    stack = list(lists)
    while stack:
        if (row := stack.pop()) in lists:
            yield row, lists[row]
            stack += lists.pop(row)


def _shortlists(pixels: NDArray[np.uint8], rows: NDArray[np.intp]) -> dict[int, set[int]]:
    """Return the rows that may be nearest to each row, going by random projections."""
    mix = np.random.default_rng(0).standard_normal((pixels[0].size // 3, WIDTH), np.float32)
    detail, motion = np.zeros((2, len(rows), WIDTH), np.float32)
    for first in range(0, len(rows), CHUNK):
        progress.check_stop()
        chunk = slice(first, first + CHUNK)
        sketches = [Sketch(pixels[row]) for row in rows[chunk]]
        detail[chunk] = unit(np.array([sketch.detail.ravel() for sketch in sketches]) @ mix)
        motion[chunk] = unit(np.array([sketch.motion.ravel() for sketch in sketches]) @ mix)
    near = nearest(detail, NEIGHBOURS, NEAR)
    found = {int(rows[i]): set(rows[others].tolist()) for i, others in near.items()}
    # In a crowd, a retouched background can hide the original, which its motion still gives away.
    crowd = np.array([i for i, others in near.items() if len(others) == NEIGHBOURS], np.intp)
    for i, others in nearest(motion[crowd], BY_MOTION, NEAR_MOTION).items():
        found[int(rows[crowd[i]])].update(rows[crowd[others]].tolist())
    return found
