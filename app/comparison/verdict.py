"""A comparison's conclusion, in plain words."""

import math
from collections.abc import Iterator, Sequence

from clipmill.comparison.scores import ScoreChange
from clipmill.comparison.significance import LEVEL
from clipmill.engine.wording import counted, some
from clipmill.tasks.evaluate.headline import TITLES

FEWEST_SOURCES = math.ceil(math.log2(2 / LEVEL))  # with fewer, no p-value reaches the level
SHOWN_DIFFERENCE = 0.0005


def cautions(scores: Sequence[ScoreChange], split: str | None) -> Iterator[str]:
    tested = [score for score in scores if score.difference is not None]
    if left_out := max((score.left_out for score in scores), default=0):
        most = "up to " * any(0 < score.left_out < left_out for score in scores)
        yield (
            f"Left out {most}{counted(left_out, f'{split} clip')} whose labels or captions "
            "changed, since the runs were marked against different answers there."
        )
    if untested := [_name(score) for score in scores if score.difference is None]:
        yield (
            f"Shown as reported, and not tested: {some(untested)}. A paired test needs each run's "
            "answer for the same clips."
        )
    if other := list(filter(_is_not_as_reported, tested)):
        reported = [
            f"{_name(s)} {100 * s.reported_before:.1f} and {100 * s.reported_after:.1f}"
            for s in other
        ]
        yield (
            "The scores above count only the clips and classes that the runs share. On all of "
            f"their own, they reported: {some(reported)}."
        )
    if any(s.verdict != "same" and s.sources < FEWEST_SOURCES for s in tested):
        yield f"With fewer than {FEWEST_SOURCES} sources, no difference can be told from noise."
    if any(score.verdict in ("better", "worse") for score in tested):
        yield (
            "The test allows for the choice of clips, not for the luck of training. "
            "To see that, sweep train.seed."
        )


def _is_not_as_reported(score: ScoreChange) -> bool:
    pairs = (score.before, score.reported_before), (score.after, score.reported_after)
    return any(abs((paired or 0) - reported) > SHOWN_DIFFERENCE for paired, reported in pairs)


def verdict(scores: Sequence[ScoreChange], before: int, after: int) -> str:
    tested = [score for score in scores if score.difference is not None]
    if not tested:
        lacking = "no score in common"
        if scores:
            lacking = "no clips on which these scores can be tested against the same answers"
        return f"Runs {before} and {after} have {lacking}, so neither can be called better."
    if all(score.verdict == "same" for score in tested):
        shared = counted(max(score.clips for score in tested), "clip")
        text = f"Runs {before} and {after} give the same answers on the {shared} that they share."
        if any(abs(s.reported_after - s.reported_before) > SHOWN_DIFFERENCE for s in scores):
            text += " Their reported scores differ, and that cannot be tested on these clips."
        return text

    def listed(wanted: str) -> str:
        found = (s for s in tested if s.verdict == wanted)
        return ", ".join(f"{_name(s)} ({100 * (s.difference or 0):+.1f})" for s in found)

    found = [f"{word} in {listed(word)}" for word in ("better", "worse") if listed(word)]
    if found:
        text = f"Against run {before}, run {after} is {' but '.join(found)}, by more than noise."
        if any(score.verdict == "within noise" for score in tested):
            text += " No other difference is clear."
    else:
        text = "Neither run is clearly better: noise could explain every difference."
    if borderline := listed("borderline"):
        text += f" Tested alone, {borderline} would count, but not among this many scores."
    return text


def _name(score: ScoreChange) -> str:
    return f"{TITLES[score.metric]} of {score.models}"
