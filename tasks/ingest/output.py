"""The output of the ingest stage."""

import math
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from clipmill.engine.output import JobOutput
from clipmill.storage.atomic import read_json
from clipmill.tasks.ingest.events import Event
from clipmill.tasks.ingest.folders import root_folder
from clipmill.tasks.ingest.labels import label_rows
from clipmill.tasks.ingest.records import UNLABELLED
from clipmill.tasks.ingest.settings import DataSettings

RENUMBERED_CAPTIONS = "renumbered-captions.json"
"""The file in the store where a migration lists the caption ids that it has changed."""

type Window = tuple[float | None, float | None]


class Origin(NamedTuple):
    """Where a clip's pictures come from: a local file, or else a link."""

    path: Path | None
    url: str | None
    window: Window


class IngestOutput(JobOutput):
    """Its tables are those of a `Dataset`, with the captions as `raw_captions`."""

    settings: DataSettings

    @cached_property
    def clips(self) -> pd.DataFrame:
        """The listed clips, not yet cut, without those of `data.unlabelled`."""
        clips = self.table("clips")
        return clips[clips["split"] != UNLABELLED].reset_index(drop=True)

    @cached_property
    def labels(self) -> list[str]:
        """The labels that the lists and the corrections give."""
        tables = self.clips, self.table("piece_corrections")
        return sorted({label for table in tables for label in label_rows(table)["label"].unique()})

    @cached_property
    def unlabelled_clips(self) -> set[str]:
        clips = self.table("clips")
        return set(clips["clip_id"][clips["split"] == UNLABELLED])

    @cached_property
    def recordings(self) -> dict[str, list[Event]]:
        """With `data.background`, the events of each clip that stands for a whole video."""
        table, found = self.table("events"), defaultdict(list)
        for row in table.astype(object).where(table.notna(), None).itertuples(index=False):
            found[str(row.recording)].append(Event(*row))
        return dict(found)

    @cached_property
    def dropped_pieces(self) -> set[str]:
        return set(self.table("piece_corrections").query("change == 'drop'")["clip_id"])

    def clips_among(self, clip_ids: Iterable[str]) -> pd.DataFrame:
        return self.clips[self.clips["clip_id"].isin(list(clip_ids))]

    @cached_property
    def pretrain_clips(self) -> set[str]:
        return set(self.clips["clip_id"][self.clips["pretrain"]])

    @cached_property
    def signed_clips(self) -> dict[str, str]:
        """The clips whose links have secrets, which no table holds, with their ids in the lists."""
        return dict(read_json(self.file("signed.json").path))

    @cached_property
    def origins(self) -> dict[str, Origin]:
        clips = self.table("clips")
        folders = {root: root_folder(self.settings, root) for root in set(clips["root"].dropna())}
        columns = (clips[name] for name in ("clip_id", "root", "path", "url", "start", "end"))
        return {
            clip_id: Origin(
                folders[root] / path if isinstance(path, str) else None,
                url if isinstance(url, str) else None,
                (None if math.isnan(start) else start, None if math.isnan(end) else end),
            )
            for clip_id, root, path, url, start, end in zip(*map(list, columns), strict=True)
        }
