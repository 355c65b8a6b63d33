"""A fade passes through blank pictures, of black, white or any other one colour."""

from collections.abc import Iterator

import numpy as np

from clipmill.media.shots.reel import Floats, Reel, Transition

_BLANK_SPREAD = 3
_DIP_SPREAD, _DIP_SHARE, _DIP_SECONDS = 16, 0.2, 1.0
"""A quick fade may have no picture that is quite blank. Up to this spread, a picture also counts
if it has only this share of the spread that is reached within these seconds on both sides."""
_BLANK_SHOT_SECONDS = 2
"""Blank pictures that last longer are a shot of their own."""
_RAMP_SECONDS = 2
_FLASH_SECONDS = 0.5
_SAME_SHOT_CHANGE = 0.7


def find_fades(reel: Reel) -> Iterator[Transition]:
    """Yield a transition for each fade out and in, and for each end of a blank shot."""
    # Leaving out the extremes lets a channel's logo stay on screen through the fade.
    darkest, brightest = np.quantile(reel.pixels[:, 0], [0.04, 0.96], axis=(1, 2))
    spread, end = (brightest - darkest).astype(np.float32), len(reel) - 1
    edges = np.flatnonzero(np.diff(_is_blank(reel, spread), prepend=False, append=False))
    for first, after in edges.reshape(-1, 2).tolist():
        old, new = _ramp_end(reel, spread, first, -1), _ramp_end(reel, spread, after - 1, 1)
        if reel.seconds[min(after, end)] - reel.seconds[first] > _BLANK_SHOT_SECONDS:
            yield Transition(old, first, first if first > 0 else None)
            yield Transition(after - 1, new, after if after <= end else None)
        elif first == 0 or after > end or _is_flash(reel, old, new):
            yield Transition(old, new, None)
        else:
            yield Transition(old, new, (first + after) // 2)


def _is_blank(reel: Reel, spread: Floats) -> np.ndarray[tuple[int], np.dtype[np.bool]]:
    is_blank = spread < _BLANK_SPREAD
    flat = np.flatnonzero(~is_blank & (spread < _DIP_SPREAD))
    firsts, lasts = reel.after(flat, -_DIP_SECONDS), reel.after(flat, _DIP_SECONDS)
    for first, index, last in zip(firsts, flat, lasts, strict=True):
        sides = min(spread[first : index + 1].max(), spread[index : last + 1].max())
        is_blank[index] = spread[index] < _DIP_SHARE * sides
    return is_blank


def _ramp_end(reel: Reel, spread: Floats, blank: int, direction: int) -> int:
    """Walk away from a blank picture for as long as the spread keeps growing."""
    end = index = blank
    while 0 <= (index := index + direction) < len(reel):
        if end == blank or spread[index] > 1.03 * spread[end]:
            end = index
        elif abs(reel.seconds[index] - reel.seconds[end]) > 0.12:
            break
        if abs(reel.seconds[index] - reel.seconds[blank]) > _RAMP_SECONDS:
            break
    return end


def _is_flash(reel: Reel, old: int, new: int) -> bool:
    is_brief = reel.seconds[new - 1] - reel.seconds[old + 1] < _FLASH_SECONDS
    change = reel.texture_change(np.array([old]), np.array([new]))[0]
    return bool(is_brief and change < _SAME_SHOT_CHANGE)
