"""A dissolve joins two unrelated pictures, and its middle is a blend of them.

Things move during a dissolve, so the middle and the blend are compared by their histograms and by
their amount of detail, which motion hardly changes.
"""

from collections.abc import Iterable
from functools import partial

import numpy as np

from clipmill.media.shots.reel import (
    Floats,
    Indices,
    Reel,
    Transition,
    blur,
    histograms,
    in_batches,
)

_HALF_SECONDS = (0.04, 0.08, 0.13, 0.2, 0.3, 0.45, 0.65, 0.9, 1.3, 1.9)
_MIN_COLOUR_CHANGE = 0.25
_MIN_TEXTURE_CHANGE, _MAX_TEXTURE_CHANGE, _TEXTURE_WEIGHT = 0.55, 1.05, 4.5
_MAX_BLEND_ERROR = 0.45
_MIN_GAP_SECONDS = 0.45
"""Windows that are closer than this hold parts of one dissolve."""


def find_dissolves(reel: Reel, known: list[Transition]) -> list[Transition]:
    """Try windows of every length and place, except those that touch a known transition."""
    is_known = np.zeros(len(reel), bool)
    for transition in known:
        is_known[transition.first : transition.last + 2] = True
    known_steps = is_known.cumsum()
    windows = np.concatenate([_windows(reel, seconds) for seconds in _HALF_SECONDS])
    windows = np.unique(windows[known_steps[windows[:, 0]] == known_steps[windows[:, 2]]], axis=0)
    # The quick tests come first, and leave few windows for the slow ones.
    old, _, new = windows.T
    windows = windows[in_batches(reel.colour_change, old, new) > _MIN_COLOUR_CHANGE]
    windows = windows[in_batches(partial(_blend_error, reel), *windows.T) < _MAX_BLEND_ERROR]
    scores = in_batches(partial(_score_without_matching, reel), *windows.T)
    is_possible = scores + _TEXTURE_WEIGHT * _MAX_TEXTURE_CHANGE > 0
    windows, scores = windows[is_possible], scores[is_possible]
    texture_change = reel.texture_change(windows[:, 0], windows[:, 2])
    scores += _TEXTURE_WEIGHT * texture_change.clip(max=_MAX_TEXTURE_CHANGE)
    is_dissolve = (scores > 0) & (texture_change > _MIN_TEXTURE_CHANGE)
    clearest_first = windows[is_dissolve][np.argsort(-scores[is_dissolve], kind="stable")]
    found = (Transition(old, new, middle) for old, middle, new in clearest_first.tolist())
    return _keep_apart(found, _MIN_GAP_SECONDS * reel.fps)


def _keep_apart(candidates: Iterable[Transition], min_gap: float) -> list[Transition]:
    """Drop each candidate that lies within `min_gap` pictures of an earlier one, or within half
    their mean length. A candidate may cover only the middle of its dissolve."""
    kept: list[Transition] = []
    for new in candidates:
        if all(
            max(new.first - old.last, old.first - new.last)
            > max(min_gap, (new.last - new.first + old.last - old.first) / 4)
            for old in kept
        ):
            kept.append(new)
    return kept


def _windows(reel: Reel, half_seconds: float) -> Indices:
    """Return a row for each window, with its first, middle and last picture."""
    _, middle = np.unique(reel.seconds // (half_seconds / 3), return_index=True)
    new = reel.after(middle, half_seconds)
    old = 2 * middle - new
    return np.column_stack([old, middle, new])[(old >= 0) & (new > middle)]


def _score_without_matching(reel: Reel, old: Indices, middle: Indices, new: Indices) -> Floats:
    """Higher for a likelier dissolve. The weights are rounded from a logistic regression."""
    detail_ratio = _norm(reel.detail[middle]) / _norm((reel.detail[old] + reel.detail[new]) / 2)
    return np.asarray(
        -13
        - 8 * _likeness(reel, old, new) ** 2
        - 9 * np.log(_blend_error(reel, old, middle, new) + 0.1)
        - 2 * np.log(_shape_error(reel, old, middle, new))
        - 9.5 * np.abs(np.log(detail_ratio))
    )


def _likeness(reel: Reel, old: Indices, new: Indices) -> Floats:
    """The correlation of the ends' outlines, which is high if only the light has changed."""
    before, after = blur(reel.detail[old]), blur(reel.detail[new])
    return np.asarray((before * after).sum(axis=(1, 2)).clip(min=0) / _norm(before) / _norm(after))


def _blend_error(reel: Reel, old: Indices, middle: Indices, new: Indices) -> Floats:
    """How far the middle's histograms are from the blend's, relative to those of the ends."""
    error = reel.histograms[middle] - _blend_histograms(reel, old, new)
    return _norm(error) / _norm(reel.histograms[old] - reel.histograms[new])


def _shape_error(reel: Reel, old: Indices, middle: Indices, new: Indices) -> Floats:
    """Below 1 if the middle's histograms are narrow like a blend's. In a pan they are as wide as
    those of the ends."""
    mean_of_ends = (reel.histograms[old] + reel.histograms[new]) / 2
    errors = reel.histograms[middle] - np.stack([_blend_histograms(reel, old, new), mean_of_ends])
    as_blend, as_pan = errors - errors.mean(axis=-1, keepdims=True)
    return _norm(as_blend) / _norm(as_pan)


def _blend_histograms(reel: Reel, old: Indices, new: Indices) -> Floats:
    return histograms((reel.pixels[old] + reel.pixels[new]) / 2)


def _norm(arrays: Floats) -> Floats:
    """The Euclidean length of each array along the first axis. It is at least 1, to divide by."""
    return np.asarray(np.sqrt(np.square(arrays).sum(axis=tuple(range(1, arrays.ndim))) + 1))
