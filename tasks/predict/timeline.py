"""What happens when in a long recording, from one pass over it."""

from collections.abc import Generator, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np

from clipmill.engine import progress
from clipmill.engine.stopping import check_stop, interruptible
from clipmill.media.playback import sample_steadily
from clipmill.tasks.features.extractor import Extractor, Pixels
from clipmill.tasks.frames.settings import FrameSettings
from clipmill.tasks.predict.moments import cut_moments, with_features
from clipmill.tasks.predict.pace import Pace, evenly
from clipmill.tasks.predict.spans import Span, TimedCaption, label_spans
from clipmill.tasks.predict.timed_captions import TimedCaptions
from clipmill.tasks.predict.windows import WindowScores
from clipmill.tasks.train.model import Decoding, Model


class Timelines(NamedTuple):
    spans: dict[str, list[Span]]
    """By the classifier's name, in seconds of the video. Blank stretches have none."""
    captions: list[TimedCaption]
    frames: Pixels
    """What sampling the whole recording as one clip gives."""


def find_timelines(
    path: Path,
    bounds: tuple[float, float],
    *,
    window_seconds: float,
    frames: FrameSettings,
    extractors: Sequence[Extractor],
    classifiers: Sequence[Model],
    captioner: tuple[Model, Decoding] | None = None,
    rate: float | None = None,
) -> Timelines:
    """Decode the video between `bounds`, as `clip_bounds` gives them, or raise a `ClipError`.

    All the models and windows share each picture's features. `rate` is the most pictures a second
    that go through the extractors, in place of the usual cap.
    """
    pace = Pace.plan(*bounds, window_seconds, frames.count, rate)
    whole_steps, whole = evenly(pace.steps, frames.count), []

    def pictures() -> Generator[Pixels]:
        decoded = sample_steadily(path, *bounds, step_seconds=pace.step_seconds, size=frames.size)
        with closing(decoded):
            for step, picture in enumerate(decoded):
                whole.extend([picture] * whole_steps.count(step))
                yield picture

    scores = {model: WindowScores(model, pace.window_moments) for model in classifiers}
    captions = TimedCaptions(*captioner, pace) if captioner else None
    times = []
    with (
        closing(interruptible(cut_moments(pictures(), pace))) as moments,  # in a thread of its own
        progress.bar("timeline", round(pace.end - pace.start), "seconds") as shown,
    ):
        for moment in with_features(moments, extractors):
            check_stop()
            shown.advance(round(moment.end - pace.start) - shown.done)
            times.append((moment.start, moment.end))
            for reader in filter(None, (*scores.values(), captions)):
                reader.add(moment)
    spans = {
        model.card.name: label_spans(np.array(times), own.finish(), pace.window_seconds, model.card)
        if times
        else []
        for model, own in scores.items()
    }
    return Timelines(spans, captions.finish() if captions else [], np.stack(whole))
