"""The output of the ingest stage."""

import math
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from clipmill.engine.output import JobOutput
from clipmill.storage.atomic import read_json
from clipmill.tasks.ingest.folders import root_folder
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
    """It has the tables `clips`, `raw_captions`, `spellings` and `corrections`."""

    settings: DataSettings

    @property
    def clips(self) -> pd.DataFrame:
        return self.table("clips")

    def clips_among(self, clip_ids: Iterable[str]) -> pd.DataFrame:
        return self.clips[self.clips["clip_id"].isin(list(clip_ids))]

    @cached_property
    def pretrain_clips(self) -> set[str]:
        return set(self.clips["clip_id"][self.clips["pretrain"]])

    @cached_property
    def signed_clips(self) -> set[str]:
        """The clips whose links have secrets, which no table holds."""
        return set(read_json(self.file("signed.json").path))

    @cached_property
    def origins(self) -> dict[str, Origin]:
        clips = self.clips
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
