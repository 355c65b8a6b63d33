"""A cut is one step that changes much more than the steps around it, and the change lasts."""

import numpy as np

from clipmill.media.shots.reel import Floats, Indices, Reel, Transition

_MIN_SCORE = 0.6
_MIN_TEXTURE_CHANGE = 0.4
_MIN_COLOUR_RISE = 0.04
_USUAL_TEXTURE_WEIGHT = 0.7
_NEARBY_SECONDS, _FAR_SECONDS = 0.25, 1.1
"""At low rates two steps on each side count as near, unless they are far, as in a slide show."""
_FLASH_SECONDS = (0.05, 0.09, 0.14, 0.22, 0.35)


def find_cuts(reel: Reel, fades: list[Transition]) -> list[Transition]:
    """Step i leads from picture i - 1 to picture i."""
    steps = np.arange(len(reel))
    nearby = _nearby(reel)
    colour = reel.colour_change((steps - 1).clip(min=0), steps)
    usual_colour = _usual(colour[nearby])
    stands_out = colour - usual_colour > _MIN_COLOUR_RISE
    for fade in fades:
        stands_out[fade.first + 1 : fade.last + 1] = False
    steps = steps[stands_out]
    # Block matching is slow, so only these steps and their neighbours get it.
    texture, matched = np.zeros_like(colour), np.union1d(steps, nearby[steps])
    texture[matched] = reel.texture_change((matched - 1).clip(min=0), matched)
    usual = _USUAL_TEXTURE_WEIGHT * _usual(texture[nearby]) + usual_colour
    steps = steps[_scores(texture[steps], colour[steps], usual[steps]) > _MIN_SCORE]
    scores = _scores(*_lasting_change(reel, steps), usual[steps])
    clearest_first = steps[np.argsort(-scores, kind="stable")[: (scores > _MIN_SCORE).sum()]]
    # Two cuts in a row are one, with a blended picture in the middle.
    min_gap_seconds = np.clip(1.5 / reel.fps, 0.09, 0.4)
    cuts: list[int] = []
    for cut in clearest_first.tolist():
        if (np.abs(reel.seconds[cuts] - reel.seconds[cut]) > min_gap_seconds).all():
            cuts.append(cut)
    return [Transition(cut - 1, cut, cut) for cut in cuts]


def _scores(texture: Floats, colour: Floats, usual: Floats) -> Floats:
    return np.where(texture > _MIN_TEXTURE_CHANGE, texture + colour - usual, 0)


def _nearby(reel: Reel) -> Indices:
    """For each step, those before and after it. Step 0, which changes nothing, fills the gaps."""
    reach = max(2, round(_NEARBY_SECONDS * reel.fps))
    nearby: Indices = np.arange(len(reel))[:, None] + np.r_[-reach:0, 1 : reach + 1]
    nearby[(nearby < 0) | (nearby >= len(reel))] = 0
    nearby[np.abs(reel.seconds[nearby] - reel.seconds[:, None]) > _FAR_SECONDS] = 0
    return nearby


def _usual(nearby_changes: Floats) -> Floats:
    """How large the changes near each step are, if one other cut or flash is left out.

    It is halfway between the second largest of all and the largest on the calmer side, so that
    a cut into fast motion still stands out.
    """
    before, after = np.split(nearby_changes, 2, axis=1)
    calmer_side = np.minimum(before.max(axis=1), after.max(axis=1))
    return np.asarray((np.sort(nearby_changes)[:, -2] + calmer_side) / 2)


def _lasting_change(reel: Reel, new: Indices) -> tuple[Floats, Floats]:
    """The least change of texture and of colour across each step, from pictures up to a flash's
    length before it or to pictures that far after it."""
    old = new - 1
    olds = [old, *(reel.after(new, -seconds) for seconds in _FLASH_SECONDS)]
    news = [new, *(reel.after(new, seconds) for seconds in _FLASH_SECONDS)]
    before = np.concatenate(olds + [old] * len(news))
    after = np.concatenate([new] * len(olds) + news)
    shape = (len(olds) + len(news), len(new))
    return (
        reel.texture_change(before, after).reshape(shape).min(axis=0),
        reel.colour_change(before, after).reshape(shape).min(axis=0),
    )
