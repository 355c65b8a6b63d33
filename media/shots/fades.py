"""A fade passes through blank pictures, of black, white or any other one colour."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from clipmill.media.shots.reel import HEIGHT, Floats, Reel, Transition

_BLANK_SPREAD, _NOISE_SPREAD = 3, 5
"""A picture is blank below the first. The blank lasts until the second, so noise cannot end it."""
_DIP_SPREAD, _DIP_SHARE, _DIP_SECONDS = 16, 0.2, 1.0
"""A quick fade may have no picture that is quite blank. Up to this spread, a picture also counts
if it has only this share of the spread that is reached within these seconds on both sides."""
_BLANK_SHOT_SECONDS = 2
"""Blank pictures that last longer are a shot of their own. Between two cuts, so are any that
outlast a flash."""
_JUMP_LEVELS = 25
_RAMP_SECONDS = 2
_FLASH_SECONDS, _FLASH_RISE_SECONDS = 0.5, 0.1
_SAME_SHOT_CHANGE = 0.7


def find_fades(reel: Reel) -> Iterator[Transition]:
    """Yield a transition for each fade out and in, and for each end of a blank shot."""
    spread, end = _spread(reel.pixels[:, 0]), len(reel) - 1
    is_blank = _is_blank(reel, spread)
    edges = np.diff(is_blank | (spread < _NOISE_SPREAD), prepend=False, append=False)
    for first, after in np.flatnonzero(edges).reshape(-1, 2).tolist():
        if not is_blank[first:after].any():
            continue
        old, new = _ramp_end(reel, spread, first, -1), _ramp_end(reel, spread, after - 1, 1)
        seconds = reel.seconds[min(after, end)] - reel.seconds[first]
        is_between_cuts = (old, new) == (first - 1, after)
        jumps = _colour_jumps(reel, first, after)
        if jumps or seconds > (_FLASH_SECONDS if is_between_cuts else _BLANK_SHOT_SECONDS):
            yield Transition(old, first, first if first > 0 else None)
            yield Transition(first, after - 1, None)  # Its noise must not pass for cuts.
            yield from (Transition(jump - 1, jump, jump) for jump in jumps)
            yield Transition(after - 1, new, after if after <= end else None)
        elif first == 0 or after > end or _is_flash(reel, old, first, new):
            yield Transition(old, new, None)
        else:
            yield Transition(old, new, (first + after) // 2)


def _spread(luma: Floats) -> Floats:
    """How far each picture is from blank, in levels of luma.

    A logo or a subtitle may stay on screen through a fade, so small things count only in the
    middle rows, where they may be a title or the moon.
    """
    values = np.sort(luma.reshape(len(luma), -1))
    outliers = values.shape[1] // 25
    middle_rows = luma[:, HEIGHT // 4 : -HEIGHT // 4]
    overall = values[:, -outliers] - values[:, outliers]
    return np.asarray(np.maximum(overall, np.ptp(middle_rows, axis=(1, 2)) / 2))


def _is_blank(reel: Reel, spread: Floats) -> NDArray[np.bool]:
    is_blank = spread < _BLANK_SPREAD
    flat = np.flatnonzero(~is_blank & (spread < _DIP_SPREAD))
    firsts, lasts = reel.after(flat, -_DIP_SECONDS), reel.after(flat, _DIP_SECONDS)
    for first, index, last in zip(firsts, flat, lasts, strict=True):
        sides = min(spread[first : index + 1].max(), spread[index : last + 1].max())
        is_blank[index] = spread[index] < _DIP_SHARE * sides
    return is_blank


def _colour_jumps(reel: Reel, first: int, after: int) -> list[int]:
    """The cuts from one plain colour to another, well inside a run of blank pictures."""
    changes = np.abs(np.diff(reel.pixels[first:after].mean(axis=(2, 3)), axis=0))
    jumps = first + 1 + np.flatnonzero(changes.max(axis=1) > _JUMP_LEVELS)
    seconds = reel.seconds[jumps]
    margins = np.minimum(seconds - reel.seconds[first], reel.seconds[after - 1] - seconds)
    return [int(jump) for jump in jumps[margins > _FLASH_SECONDS / 2]]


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


def _is_flash(reel: Reel, old: int, blank: int, new: int) -> bool:
    """Whether the picture went blank at once, and the same shot was soon back."""
    started, peaked, ended = reel.seconds[[old + 1, blank, new - 1]]
    if peaked - started > _FLASH_RISE_SECONDS or ended - started > _FLASH_SECONDS:
        return False
    return bool(reel.texture_change(np.array([old]), np.array([new]))[0] < _SAME_SHOT_CHANGE)
