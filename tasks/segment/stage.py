"""The segment stage."""

import os
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import batched

import pandas as pd
import pyarrow as pa

from clipmill.engine.output import Failure
from clipmill.engine.section import Sections
from clipmill.engine.stage import ClipStage, Context, Cost, Result, Work
from clipmill.engine.wording import counted, some
from clipmill.media.errors import ClipError
from clipmill.storage.fingerprints import digest
from clipmill.tasks.download.output import DownloadOutput
from clipmill.tasks.ingest.output import IngestOutput
from clipmill.tasks.ingest.settings import DataSettings
from clipmill.tasks.segment.cutting import Video, cut
from clipmill.tasks.segment.output import SegmentOutput
from clipmill.tasks.segment.settings import SegmentSettings


class Segment(ClipStage[Video, SegmentSettings]):
    name = "segment"
    unit = "video"
    subject = "video"
    tables = revises = ("clips",)

    settings: SegmentSettings
    ingest: IngestOutput
    download: DownloadOutput
    output: SegmentOutput

    def __post_init__(self) -> None:
        self.output.ingest, self.output.download = self.ingest, self.download

    @classmethod
    def is_idle(cls, settings: Sections) -> bool:
        return (
            settings.of(SegmentSettings).by == "none" and not settings.of(DataSettings).background
        )

    @cached_property
    def _event_seconds(self) -> float:
        """The length of a short event, since a timeline's window blurs any that is shorter.

        It has one digit, so that fixing an event seldom moves the background of other videos.
        """
        events = self.ingest.table("events").dropna(subset="end")
        lengths = (events["end"] - events["start"])[events["split"] == "train"]
        return float(f"{lengths.quantile(0.25):.1g}") if len(lengths) else self.settings.seconds

    def inputs(self, clip_id: str) -> Video:
        file, only_background = self.download.video_file(clip_id), self.settings.by == "none"
        if events := self.ingest.recordings.get(clip_id):
            seconds = self._event_seconds if only_background else None
            return Video(file, events=[(e.start, e.end) for e in events], event_seconds=seconds)
        return Video(file, stays_whole=only_background or clip_id in self.ingest.pretrain_clips)

    @staticmethod
    def compute(
        batch: Sequence[Video], shared: SegmentSettings, context: Context
    ) -> Iterator[Result | Failure]:
        for video in batch:
            yield video.file.unless_changed(_pieces(video, shared))

    def batches(self, work: Sequence[Work[Video]]) -> list[Sequence[Work[Video]]]:
        """Finding shots takes minutes for a film, so a few videos are shared among the cores."""
        size = max(1, min(self.batch_size, len(work) // (4 * self.workers())))
        return list(batched(work, size, strict=False))

    def workers(self) -> int:
        return self.context.workers or os.cpu_count() or 1

    def attempts(self, clip_id: str) -> int:
        return self.download.attempts(clip_id)

    def other_tables(self) -> dict[str, pd.DataFrame]:
        return {"clips": self.output.all_clips()}

    def notes(self) -> list[str]:
        fixed = set(self.ingest.table("piece_corrections")["clip_id"])
        unknown = sorted(fixed - self.output.pieces.keys())
        note = f"Skipped {counted(len(unknown), 'correction')} for unknown pieces: {some(unknown)}."
        return [note] if unknown else []

    def cost(self, shared: SegmentSettings) -> Cost:
        return Cost(10 if shared.by == "shots" else 0.02, 1000)


def _pieces(video: Video, settings: SegmentSettings) -> Result | Failure:
    try:
        pieces = cut(video, settings)
    except ClipError as error:
        return Failure(error.reason, error.permanent)
    count = 1 if pieces is None else len(pieces)
    return Result({"pieces": pa.array([count])}, digest(pieces), {"pieces": pieces})
