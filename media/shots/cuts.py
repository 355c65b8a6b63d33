"""A cut is one step that changes much more than the steps around it, and the change lasts."""

from collections.abc import Iterator

import numpy as np

from clipmill.media.shots.reel import Floats, Indices, Reel, Transition

_MIN_SCORE = 0.65
_MIN_TEXTURE_CHANGE = 0.4
_NEARBY_SECONDS = 0.25
_FLASH_SECONDS = (0.04, 0.08, 0.13, 0.2, 0.3)


def find_cuts(reel: Reel) -> Iterator[Transition]:
    """Yield the cuts, from the clearest to the least clear."""
    new = np.arange(len(reel))
    old = (new - 1).clip(min=0)
    texture, colour = reel.texture_change(old, new), reel.colour_change(old, new)
    usual = 0.5 * _usual(reel, texture) + _usual(reel, colour)
    new = new[(texture + colour - usual > _MIN_SCORE) & (texture > _MIN_TEXTURE_CHANGE)]
    texture, colour = _lasting_change(reel, new)
    scores = np.where(texture > _MIN_TEXTURE_CHANGE, texture + colour - usual[new], 0)
    for index in np.argsort(-scores, kind="stable"):
        if scores[index] > _MIN_SCORE:
            cut = int(new[index])
            # Claiming the next step too makes one cut of two with a blended picture between them.
            yield Transition(cut - 1, min(cut + 1, len(reel) - 1), cut)


def _usual(reel: Reel, changes: Floats) -> Floats:
    """The second largest change near each step. The largest may be another cut or a flash."""
    reach = max(2, round(_NEARBY_SECONDS / np.quantile(np.diff(reel.seconds), 0.25)))
    offsets = np.r_[-reach:0, 1 : reach + 1]
    nearby = np.arange(len(reel))[:, None] + offsets
    inside = nearby.clip(0, len(reel) - 1)
    counts = (nearby == inside) & (np.abs(reel.seconds[inside] - reel.seconds[:, None]) < 1.1)
    return np.sort(changes[inside] * counts)[:, -2]


def _lasting_change(reel: Reel, new: Indices) -> tuple[Floats, Floats]:
    """The least change of texture and of colour across each step, from pictures up to a flash's
    length before it or to pictures that far after it."""
    old = new - 1
    olds = [old, *(reel.after(old, -seconds) for seconds in _FLASH_SECONDS)]
    news = [new, *(reel.after(new, seconds) for seconds in _FLASH_SECONDS)]
    before = np.concatenate(olds + [old] * len(news))
    after = np.concatenate([new] * len(olds) + news)
    shape = (len(olds) + len(news), len(new))
    return (
        reel.texture_change(before, after).reshape(shape).min(axis=0),
        reel.colour_change(before, after).reshape(shape).min(axis=0),
    )
