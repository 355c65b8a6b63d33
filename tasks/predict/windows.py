"""Class probabilities for each moment, from the overlapping windows that hold it."""

from collections import deque
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from clipmill.tasks.evaluate.settings import EvaluateSettings
from clipmill.tasks.predict.moments import Moment, as_clip
from clipmill.tasks.train.model import PREDICTION_CLIPS, Model

QUICKEST = EvaluateSettings(beam=1, samples=0, hints=False)  # for a model that also captions
SHARPNESS = 4  # A window counts by its distance from the moment, to the power of minus this.
SAME_LOOK = 0.01  # Below this distance, a difference is noise.


class WindowScores:
    """Takes moments one by one, and keeps the features of only a few windows.

    A window that lies across a change says little about either side. So each moment listens most
    to the windows that look like it, which keeps boundaries sharper than a window.
    """

    def __init__(self, model: Model, window_moments: int) -> None:
        self._model = model
        self._window: deque[Moment] = deque(maxlen=window_moments)
        self._waiting: list[list[Moment]] = []
        self._scored = 0  # windows, and so the number of the next one's first moment
        self._sums: list[NDArray[np.float32]] = []  # of weighted probabilities, and then of weights

    def add(self, moment: Moment) -> None:
        self._sums.append(np.zeros(len(self._model.card.classes) + 1, np.float32))
        self._window.append(moment)
        if len(self._window) == self._window.maxlen:
            self._waiting.append(list(self._window))
        if len(self._waiting) == PREDICTION_CLIPS:
            self._score_waiting()

    def finish(self) -> NDArray[np.float32]:
        """Return [moments, classes]. There must have been a moment."""
        if not (self._scored or self._waiting):  # There was less than one window.
            self._waiting.append(list(self._window))
        if self._waiting:
            self._score_waiting()
        sums = np.stack(self._sums)
        return sums[:, :-1] / sums[:, -1:]

    def _score_waiting(self) -> None:
        clips = (as_clip(window, self._model) for window in self._waiting)
        predictions = self._model.predict(clips, QUICKEST)
        for window, (probabilities, _) in zip(self._waiting, predictions, strict=True):
            assert probabilities is not None
            weighted = np.outer(_weights(window), np.append(probabilities, 1))
            for number, part in enumerate(weighted, self._scored):
                self._sums[number] += part
            self._scored += 1
        self._waiting.clear()


def _weights(window: Sequence[Moment]) -> NDArray[np.float32]:
    """Return how much the window counts for each of its moments."""
    looks = np.stack([moment.look for moment in window])
    distances = np.linalg.norm(looks - looks.mean(0), axis=1)
    positions = np.arange(1, len(window) + 1)
    centrality = np.minimum(positions, positions[::-1])
    return np.asarray(centrality * (distances + SAME_LOOK) ** -SHARPNESS, np.float32)
