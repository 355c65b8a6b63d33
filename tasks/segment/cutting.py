"""Where one video is cut."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from clipmill.tasks.download.video_file import VideoFile
from clipmill.tasks.segment.settings import SegmentSettings

type Span = tuple[float, float]

DIGITS = 3  # Times are whole milliseconds, so that ids are short and stable.
SHORTEST_WINDOW_SHARE, SHORTEST_BACKGROUND_SHARE = 0.1, 0.5


@dataclass(frozen=True)
class Video:
    file: VideoFile
    stays_whole: bool = False
    events: list[tuple[float, float | None]] | None = None
    """If the video stands for a recording's background, the times that are not part of it."""
    event_seconds: float | None = None  # the length of a short event


def cut(video: Video, settings: SegmentSettings) -> list[Span] | None:
    """Return the pieces in seconds of the file, or None for a clip that stays as it is."""
    from clipmill.media.sampling import clip_bounds

    path, window = video.file.path, video.file.window
    if video.stays_whole or (bounds := clip_bounds(path, *window)) is None:
        return None
    spans = [bounds] if video.events is None else list(gaps(bounds, video.events))
    if settings.by == "shots":
        from clipmill.media.shots import find_shots

        pieces, shortest = list(_overlaps(find_shots(path, *window), spans)), 0.0
    elif settings.by == "windows":
        pieces = list(windows(spans, settings.seconds, settings.stride or settings.seconds))
        shortest = SHORTEST_WINDOW_SHARE * settings.seconds
    else:
        assert video.event_seconds
        pieces = list(windows(spans, video.event_seconds, video.event_seconds))
        shortest = SHORTEST_BACKGROUND_SHARE * video.event_seconds
    shortest = shortest if settings.min_seconds is None else settings.min_seconds
    rounded = [(round(start, DIGITS), round(end, DIGITS)) for start, end in pieces]
    kept = [(s, e) for s, e in rounded if e > s and round(e - s, DIGITS) >= round(shortest, DIGITS)]
    return kept if kept or video.events is not None else None


def windows(spans: Iterable[Span], seconds: float, stride: float) -> Iterator[Span]:
    """Each span's last window is the first to reach its end, and may be shorter."""
    for start, end in spans:
        steps = math.ceil(round(max(end - start - seconds, 0) / stride, 6))
        for first in (start + step * stride for step in range(steps + 1)):
            if first < end:
                yield first, min(first + seconds, end)


def gaps(bounds: Span, events: Iterable[tuple[float, float | None]]) -> Iterator[Span]:
    """Yield the spans that no event covers."""
    position, end = bounds
    for event_start, event_end in sorted(events, key=lambda event: event[0]):
        if position < min(event_start, end):
            yield position, min(event_start, end)
        position = max(position, end if event_end is None else event_end)
    if position < end:
        yield position, end


def _overlaps(shots: Iterable[Span], spans: list[Span]) -> Iterator[Span]:
    for shot_start, shot_end in shots:
        for start, end in spans:
            if max(start, shot_start) < min(end, shot_end):
                yield max(start, shot_start), min(end, shot_end)
