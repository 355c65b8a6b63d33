"""What the three detectors find."""

from collections.abc import Iterable
from typing import NamedTuple


class Transition(NamedTuple):
    """A change between two pictures of a reel, given by their indices."""

    first: int
    last: int
    boundary: int | None
    """The picture that starts the next shot. It is None for a change that ends no shot."""


def keep_apart(candidates: Iterable[Transition], min_gap: float) -> list[Transition]:
    """Drop each candidate that lies within `min_gap` pictures of an earlier one, or within half
    their mean length. A candidate may cover only the middle of its transition."""
    kept: list[Transition] = []
    for new in candidates:
        if all(
            max(new.first - old.last, old.first - new.last)
            > max(min_gap, (new.last - new.first + old.last - old.first) / 4)
            for old in kept
        ):
            kept.append(new)
    return kept
