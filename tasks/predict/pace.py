"""How often a recording is looked at, and which pictures make up a window."""

import math
from dataclasses import dataclass

PICTURES_PER_SECOND = 1.25
"""The most pictures of a long recording that go through the backbone."""
AFFORDABLE_PICTURES = 300
"""A short recording may use this many, whatever rate that makes."""
MAX_PICTURES_PER_SECOND = 30
MIN_MOMENTS = 4  # in a window, where that is affordable, even if the model reads fewer frames
STEPS_PER_MOMENT = 5
MIN_STEP_SECONDS = 0.002


@dataclass(frozen=True)
class Pace:
    """A recording is decoded at a fine step, and each few steps make a moment.

    One picture of each moment goes through the backbone. The others only locate changes, and
    feed the models that read pixels. A window is a run of moments.
    """

    start: float
    end: float
    step_seconds: float
    window_moments: int

    @classmethod
    def plan(
        cls, start: float, end: float, window_seconds: float, frames: int, rate: float | None = None
    ) -> Pace:
        """`frames` is how many the models read, and `rate` replaces the cap on pictures."""
        seconds = end - start
        rate = rate or max(PICTURES_PER_SECOND, AFFORDABLE_PICTURES / seconds)
        window_seconds = min(window_seconds, seconds)
        moment = max(
            window_seconds / max(frames, MIN_MOMENTS), 1 / min(rate, MAX_PICTURES_PER_SECOND)
        )
        # With an odd number of steps for each frame, the frames that stand for the recording as
        # one clip fall on steps, and need no decoding of their own.
        steps_per_frame = int(seconds / frames / (moment / STEPS_PER_MOMENT)) // 2 * 2 + 1
        step = max(seconds / (frames * steps_per_frame), MIN_STEP_SECONDS)
        return cls(start, end, step, max(1, round(window_seconds / (step * STEPS_PER_MOMENT))))

    @property
    def steps(self) -> int:
        """Return how many steps have their middle within the recording."""
        return math.ceil((self.end - self.start) / self.step_seconds - 0.501)

    @property
    def window_seconds(self) -> float:
        return self.window_moments * STEPS_PER_MOMENT * self.step_seconds

    def second(self, step: int) -> float:
        """Return when a step begins, to the millisecond."""
        return round(min(self.start + step * self.step_seconds, self.end), 3)


def evenly(available: int, wanted: int) -> list[int]:
    """Return the positions of `wanted` frames among those available, as sampling spaces them."""
    return [(2 * i + 1) * available // (2 * wanted) for i in range(wanted)]
