"""A caption for each piece of a recording. Pieces end where the picture changes most."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from clipmill.tasks.predict.moments import Moment, as_clip
from clipmill.tasks.predict.pace import Pace
from clipmill.tasks.predict.spans import TimedCaption, adjoins, merge_captions
from clipmill.tasks.train.model import PREDICTION_CLIPS, Decoding, Model

SAMPLED_WINDOWS = 64
"""In a recording of more windows, the slow choice among sampled captions is left out."""


class _BeamOnly(NamedTuple):
    beam: int
    hints: bool
    samples: int = 0


class TimedCaptions:
    """Takes moments one by one. A piece is from a half to one and a half windows long."""

    def __init__(self, model: Model, decoding: Decoding, pace: Pace) -> None:
        is_long = pace.end - pace.start > SAMPLED_WINDOWS * pace.window_seconds
        self._model = model
        self._decoding = _BeamOnly(decoding.beam, decoding.hints) if is_long else decoding
        self._shortest, self._longest = -(-pace.window_moments // 2), pace.window_moments * 3 // 2
        self._moments: list[Moment] = []
        self._pieces: list[list[Moment]] = []
        self._captions: list[TimedCaption] = []

    def add(self, moment: Moment) -> None:
        if self._moments and not adjoins(self._moments[-1].end, moment.start):
            self._close_piece(len(self._moments))
        self._moments.append(moment)
        if len(self._moments) > self._longest:
            candidates = pairwise(self._moments[self._shortest - 1 :])
            likeness = [before.look @ after.look for before, after in candidates]
            self._close_piece(self._shortest + int(np.argmin(likeness)))

    def finish(self) -> list[TimedCaption]:
        if self._moments:
            self._close_piece(len(self._moments))
        self._caption_pieces()
        return merge_captions(self._captions)

    def _close_piece(self, length: int) -> None:
        self._pieces.append(self._moments[:length])
        del self._moments[:length]
        if len(self._pieces) == PREDICTION_CLIPS:
            self._caption_pieces()

    def _caption_pieces(self) -> None:
        clips = (as_clip(piece, self._model) for piece in self._pieces)
        predictions = self._model.predict(clips, self._decoding)
        for piece, (_, caption) in zip(self._pieces, predictions, strict=True):
            self._captions.append(TimedCaption(piece[0].start, piece[-1].end, caption or ""))
        self._pieces.clear()
