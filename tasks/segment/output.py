"""The output of the segment stage: the clips that later stages work on."""

from collections.abc import Iterable, Iterator, Set
from functools import cached_property

import pandas as pd

from clipmill.engine.output import ClipOutput
from clipmill.engine.section import Section
from clipmill.storage.shards import Row
from clipmill.tasks.download.output import DownloadOutput
from clipmill.tasks.ingest.output import IngestOutput, Window
from clipmill.tasks.segment.pieces import Piece, inherited, piece_id, piece_table
from clipmill.tasks.segment.settings import SegmentSettings


class SegmentOutput(ClipOutput):
    """It has a row for each listed clip. While the stage is idle, those pass through uncut."""

    settings: SegmentSettings
    ingest: IngestOutput
    download: DownloadOutput

    def __init__(self, stage: str, settings: Section) -> None:
        super().__init__(stage, settings)
        self.pieces: dict[str, Piece] = {}  # of the videos that `clips_of` has been asked about

    def clips_of(self, listed_ids: Iterable[str]) -> Iterator[str]:
        """Yield the ids of the pieces of listed clips, or the id of one that is not cut."""
        for listed_id in listed_ids:
            row = self.parts[self.stage].rows.get(listed_id) if self.parts else None
            if row is None or row.entry.info["pieces"] is None:
                yield listed_id
                continue
            # A download starts close to its window, and not where its video does.
            listed_start = self.ingest.origins[listed_id].window[0] or 0
            offset = listed_start - (self.download.video_file(listed_id).window[0] or 0)
            for start, end in row.entry.info["pieces"]:
                times = round(start + offset, 3), round(end + offset, 3)
                clip_id = piece_id(listed_id, *times)
                self.pieces[clip_id] = Piece(listed_id, *times, window_in_file=(start, end))
                if clip_id not in self.ingest.dropped_pieces:
                    yield clip_id

    def listed_id(self, clip_id: str) -> str:
        """Return the id of the listed clip that a clip is cut from, which may be its own."""
        return self.pieces[clip_id].listed_id if clip_id in self.pieces else clip_id

    def window_in_file(self, clip_id: str) -> Window:
        if piece := self.pieces.get(clip_id):
            return piece.window_in_file
        return self.download.video_file(clip_id).window

    @cached_property
    def clips(self) -> pd.DataFrame:
        """The clips to train and score on, which those of `data.unlabelled` are not."""
        return self._cut(self.ingest.clips)

    def all_clips(self) -> pd.DataFrame:
        return self._cut(self.ingest.table("clips"))

    @cached_property
    def clip_ids(self) -> Set[str]:
        return set(self.clips["clip_id"].tolist())

    def rows_in(self, output: ClipOutput, part: str | None = None) -> dict[str, Row]:
        """Return a later stage's rows for `clips`, even while unlabelled clips are pending."""
        return output.rows(part, among=self.clip_ids)

    @cached_property
    def corrections(self) -> pd.DataFrame:
        """The `clip_id`, `split` and `change` of each correction, to a listed clip or a piece."""
        listed = inherited(self.ingest.table("corrections"), self.clips, keep_others=True)
        own = self.ingest.table("piece_corrections")[listed.columns]
        return pd.concat([listed, own[own["clip_id"].isin(list(self.pieces))]], ignore_index=True)

    def _cut(self, listed: pd.DataFrame) -> pd.DataFrame:
        if not self.parts:
            return listed
        listed_ids = listed["clip_id"].tolist()
        self.rows(among=set(listed_ids))  # which raises an error while any of them is pending
        clips = {clip_id: self.pieces.get(clip_id) for clip_id in self.clips_of(listed_ids)}
        tables = self.ingest.table("events"), self.ingest.table("piece_corrections")
        return piece_table(listed, clips, *tables)
