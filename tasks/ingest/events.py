"""Timed clips as the events of recordings, whose other moments are `data.background`."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

from clipmill.engine.errors import InputError
from clipmill.tasks.ingest.folders import without_media_suffix
from clipmill.tasks.ingest.records import SPLIT_ORDER, Clip

BACKGROUND_SUFFIX = "-background"


class Event(NamedTuple):
    recording: str  # the id of the clip that stands for the whole video
    clip_id: str
    start: float
    end: float | None
    split: str | None  # None if the event takes no part, which does not make it background


@dataclass
class Recordings:
    """Groups the timed clips as they are listed, before any is dropped or finds its own file."""

    events: dict[tuple[object, ...], list[tuple[Clip, float, float | None]]]

    @classmethod
    def of(cls, listed: Iterable[Clip]) -> Recordings:
        recordings = cls(defaultdict(list))
        for clip in listed:
            if _is_timed(clip):
                place = (clip.root, clip.path) if clip.path else (clip.url or _video(clip),)
                recordings.events[place].append((clip, clip.start or 0.0, clip.end))
        return recordings

    def whole_videos(self, kept: list[Clip], label: str | None) -> tuple[list[Clip], list[Event]]:
        """Return a clip with this label for each recording, and the events to cut out of them."""
        splits = {clip.clip_id: clip.split for clip in kept}
        wholes, all_events, taken = [], [], set(splits)
        for events in self.events.values():
            used = [clip for clip, _, _ in events if clip.clip_id in splits and _is_timed(clip)]
            if not used:
                continue
            first = min(used, key=lambda clip: SPLIT_ORDER.index(clip.split))
            name = without_media_suffix(_video(first)) + BACKGROUND_SUFFIX
            while name in taken:
                name += BACKGROUND_SUFFIX
            taken.add(name)
            whole = replace(first, start=None, end=None, labels=(label or "",), corrected=False)
            wholes.append(replace(whole, clip_id=name, listed_id=first.clip_id))
            all_events += [
                Event(name, clip.clip_id, start, end, splits.get(clip.clip_id))
                for clip, start, end in events
            ]
        if label and not wholes:
            raise InputError(
                "data.background names the time between timed clips, but no clip has a start and "
                "an end in a longer video. List them as video,start,end,label."
            )
        return wholes, all_events


def _is_timed(clip: Clip) -> bool:
    return clip.start is not None or clip.end is not None


def _video(clip: Clip) -> str:
    return clip.video or clip.path or clip.source
