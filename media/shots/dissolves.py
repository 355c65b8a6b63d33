"""A dissolve joins two unrelated pictures, and its middle is a blend of them."""

from collections.abc import Iterator

import numpy as np

from clipmill.media.shots.matching import align
from clipmill.media.shots.reel import Floats, Indices, Reel, Transition, histograms

_HALF_SECONDS = (0.04, 0.08, 0.13, 0.2, 0.3, 0.45, 0.65, 0.9, 1.3)
_MIN_COLOUR_CHANGE = 0.28
_MIN_TEXTURE_CHANGE = 0.7
_MAX_BLEND_ERROR = 0.5


def find_dissolves(reel: Reel) -> Iterator[Transition]:
    """Yield the windows that hold a dissolve, from the clearest to the least clear."""
    windows = np.concatenate([_candidates(reel, seconds) for seconds in _HALF_SECONDS], axis=1)
    old, middle, new = windows
    scores = _scores(reel, old, middle, new)
    for index in np.argsort(-scores, kind="stable"):
        if scores[index] > 0:
            yield Transition(int(old[index]), int(new[index]), int(middle[index]))


def _candidates(reel: Reel, half_seconds: float) -> Indices:
    """Return [first, middle and last picture, window] for the windows that pass quick tests."""
    moments = np.arange(reel.seconds[0], reel.seconds[-1], half_seconds / 3)
    middle = np.unique(np.searchsorted(reel.seconds, moments))
    new = reel.after(middle, half_seconds)
    windows = np.stack([2 * middle - new, middle, new])
    windows = windows[:, (windows[0] >= 0) & (new > middle)]
    windows = windows[:, reel.colour_change(windows[0], windows[2]) > _MIN_COLOUR_CHANGE]
    windows = windows[:, _blend_error(reel, *windows) < _MAX_BLEND_ERROR]
    return windows[:, reel.texture_change(windows[0], windows[2]) > _MIN_TEXTURE_CHANGE]


def _scores(reel: Reel, old: Indices, middle: Indices, new: Indices) -> Floats:
    before, after = (
        align(reel.detail[i], reel.texture[i], reel.texture[middle]) for i in (old, new)
    )
    likeness = (before * after).sum(axis=(1, 2)) / (_norm(before) * _norm(after))
    seconds = reel.seconds[new] - reel.seconds[old]
    return 7 - 17.6 * _blend_error(reel, old, middle, new) - 7.2 * likeness + 1.1 * np.log(seconds)


def _blend_error(reel: Reel, old: Indices, middle: Indices, new: Indices) -> Floats:
    blend = histograms((reel.pixels[old] + reel.pixels[new]) / 2)
    return _norm(reel.histograms[middle] - blend) / _norm(
        reel.histograms[old] - reel.histograms[new]
    )


def _norm(arrays: Floats) -> Floats:
    return np.asarray(np.sqrt(np.square(arrays).sum(axis=tuple(range(1, arrays.ndim))) + 1))
