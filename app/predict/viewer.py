"""From the windows of one video to their answers, through the code that made the training data."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from numpy.typing import NDArray

from clipmill.media.blank import blank_shade
from clipmill.media.errors import ClipError
from clipmill.media.sampling import clip_bounds, sample, sample_windows
from clipmill.models.catalogue import PIXELS
from clipmill.tasks.download.fetch import Window
from clipmill.tasks.features.extractor import Extractor, Pixels
from clipmill.tasks.frames.settings import FrameSettings
from clipmill.tasks.predict.answers import Models, inputs_of
from clipmill.tasks.predict.pace import MIN_STEP_SECONDS
from clipmill.tasks.predict.spans import Span, TimedCaption
from clipmill.tasks.predict.timeline import find_timelines
from clipmill.tasks.train.model import as_pixels

LONG_CLIPS = 4.5
"""A video gets a timeline if it is more than this many times as long as the training clips."""

type Answer = dict[str, Any]


class Seen(NamedTuple):
    answer: Answer
    seconds: float = 0.0  # the window's length; 0 for an error, a still or a folder of frames


@dataclass(frozen=True)
class Viewer:
    models: Models
    extractors: Callable[[], Sequence[Extractor]]  # so that only a readable video loads them
    frames: FrameSettings
    window_seconds: float | None = None  # in place of the training clips' length
    rate: float | None = None

    def view(self, path: Path, windows: Sequence[Window], shift: float = 0) -> Iterator[Seen]:
        """Yield an answer or an error for each window. `shift` is added to the times in it."""
        long = [self._bounds_if_long(path, window) for window in windows]
        short = [window for window, bounds in zip(windows, long, strict=True) if bounds is None]
        samples = sample_windows(path, short, count=self.frames.count, size=self.frames.size)
        for bounds in long:
            try:
                if bounds:
                    yield Seen(self._with_timeline(path, bounds, shift), bounds[1] - bounds[0])
                elif isinstance(clip := next(samples), ClipError):
                    raise clip
                else:
                    yield Seen(self._as_one_clip(clip.pixels), clip.duration)
            except ClipError as error:
                yield Seen({"error": error.reason})

    @property
    def _window_seconds(self) -> float | None:
        return self.window_seconds or next(iter(self.models)).card.clip_seconds

    def _bounds_if_long(self, path: Path, window: Window) -> tuple[float, float] | None:
        if not self._window_seconds:
            return None
        longest_clip = (
            MIN_STEP_SECONDS if self.window_seconds else LONG_CLIPS * self._window_seconds
        )
        if window.end is not None and window.end - (window.start or 0) <= longest_clip:
            return None
        try:
            bounds = clip_bounds(path, *window)
        except ClipError:  # Sampling gives the reason.
            return None
        return bounds if bounds and bounds[1] - bounds[0] > longest_clip else None

    def _as_one_clip(self, frames: Pixels) -> Answer:
        if blank := blank_shade(frames):
            raise ClipError(f"there is nothing to see: every frame is {blank}")
        layers: dict[str, NDArray[Any]] = {PIXELS: as_pixels(frames)}
        for extractor in self.extractors():
            layers |= next(extractor.extract([frames]))
        (prediction,) = self.models.predict(lambda model: [inputs_of(model, layers)])
        return self.models.answer(prediction)

    def _with_timeline(self, path: Path, bounds: tuple[float, float], shift: float) -> Answer:
        classifier, captioner = self.models.classifier, self.models.captioner
        assert self._window_seconds
        found = find_timelines(
            path,
            bounds,
            window_seconds=self._window_seconds,
            frames=self.frames,
            extractors=self.extractors(),
            classifiers=[classifier] if classifier else [],
            captioner=(captioner, self.models.decoding) if captioner else None,
            rate=self.rate,
        )
        captions = [_fields(caption, shift) for caption in found.captions]
        timeline: list[Answer]
        if classifier is None:
            timeline = [{**each, "label": None, "probability": None} for each in captions]
        else:
            timeline = [
                _fields(span, shift) | _main_caption(span, found.captions)
                for span in found.spans[classifier.card.name]
            ]
        frames = found.frames
        if timeline and blank_shade(frames):  # They have all missed what there is to see.
            longest = max(timeline, key=lambda span: span["end"] - span["start"])
            window = max(longest["start"] - shift, 0), longest["end"] - shift
            frames = sample(path, *window, count=self.frames.count, size=self.frames.size).pixels
        timed = {"timeline": timeline} | ({"captions": captions} if captioner else {})
        return self._as_one_clip(frames) | timed


def _fields(span: Span | TimedCaption, shift: float) -> Answer:
    times = {"start": round(span.start + shift, 3), "end": round(span.end + shift, 3)}
    return span._asdict() | times


def _main_caption(span: Span, captions: Sequence[TimedCaption]) -> Answer:
    """Return the caption that lasts longest within a span, if there is a captioner."""
    first = bisect_right(captions, span.start, key=lambda caption: caption.end)
    last = bisect_left(captions, span.end, key=lambda caption: caption.start)
    seconds: defaultdict[str, float] = defaultdict(float)
    for start, end, caption in captions[first:last]:
        seconds[caption] += min(end, span.end) - max(start, span.start)
    return {"caption": max(seconds, key=seconds.__getitem__)} if seconds else {}
