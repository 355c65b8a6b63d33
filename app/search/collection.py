"""The clips that a search covers. Importing this does not load torch."""

from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clipmill.engine.errors import InputError
from clipmill.engine.keys import merge
from clipmill.engine.published import Published
from clipmill.engine.request import Request
from clipmill.storage.fingerprints import digest
from clipmill.tasks.features.arrays import StoredLayers
from clipmill.tasks.features.settings import FeatureSettings
from clipmill.tasks.features.sources import extractions
from clipmill.tasks.ingest.records import SPLIT_ORDER, UNLABELLED

type Rows = NDArray[np.intp]


class Collection:
    """Every published clip that has features, but for the pre-training images, in id order.

    It is searched through the first CLIP backbone or, without one, through the first backbone.
    """

    def __init__(self, request: Request) -> None:
        self._published = published = Published(request)
        settings = request.settings.of(FeatureSettings)
        backbones = extractions(settings, request.store)
        self.extraction = backbones[settings.clip_backbone or settings.backbone[0]]
        self.has_text_encoder = settings.clip_backbone is not None

        feature_rows, self.frames = published.rows("features"), published.rows("frames")
        hasher, record = request.create_stages()["features"].hasher, published.record("features")
        in_settings = merge(map(hasher.describe, backbones.values()))
        if not in_settings.items() <= record["state"]["inputs"].items():
            raise InputError("The [features] settings have changed since the last run. Run again.")
        self.described = hasher.describe(self.extraction)
        layer = settings.layers_of(self.extraction.backbone)[-1]
        self.features = StoredLayers([layer], [feature_rows])

        clips = published.table("clips").query("not pretrain")
        usable = clips["clip_id"].isin(list(feature_rows.keys() & self.frames.keys()))
        self._clips = clips[usable].sort_values("clip_id", ignore_index=True)
        if self._clips.empty:
            raise InputError("No listed clip has features yet. Run again.")
        self.clip_ids = pd.Index(self._clips["clip_id"])
        files = [published.record(stage)["files"][stage] for stage in ("frames", "features")]
        self.digest = digest(files, layer.name, self.clip_ids.tolist())
        self._rows = {None: np.arange(len(self._clips))} | self._clips.groupby("split").indices

    def rows_of(self, split: str | None) -> Rows:
        """Return the positions in `clip_ids` of a split's clips, or of all."""
        if split not in (None, *(splits := [*SPLIT_ORDER, UNLABELLED])):
            raise InputError(f"There is no split {split!r}. The splits are {', '.join(splits)}.")
        return np.asarray(self._rows.get(split, []), np.intp)

    @cached_property
    def offsets(self) -> NDArray[np.float64]:
        """The second of each clip's video at which its file starts. A download is only a window."""
        views = self._published.views("ingest")  # Its table has the windows before any are cut.
        (file,) = views.table_files(self._published.record("ingest"), "clips")
        listed = pd.read_parquet(file, columns=["clip_id", "start"])
        downloads = self._published.rows("download")
        offsets = {
            clip_id: start - (downloads[clip_id].entry.info["start"] or 0)
            for clip_id, start in zip(listed["clip_id"], listed["start"].fillna(0), strict=True)
            if clip_id in downloads and "file" in downloads[clip_id].entry.info
        }
        ids = self._clips["clip_id"]
        listed_ids = self._clips.get("cut_from", ids).fillna(ids)
        return listed_ids.map(offsets).fillna(0).to_numpy(np.float64)
