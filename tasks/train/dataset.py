"""A torch Dataset of stored features, for the user's own models."""

from typing import Any

import pandas as pd
import torch
from torch.utils.data import Dataset

from clipmill.engine.errors import InputError
from clipmill.storage.leases import Lease
from clipmill.tasks.features.arrays import StoredLayers
from clipmill.tasks.ingest.labels import is_multi_label, label_rows
from clipmill.tasks.ingest.records import SPLIT_ORDER, UNLABELLED
from clipmill.tasks.segment.pieces import inherited


class ClipDataset(Dataset[dict[str, Any]]):
    """Items hold `clip_id`, float32 `features`, and `label`: an index into `classes`, or -1.

    With several labels a clip, they hold `labels` in its place: a float32 0 or 1 for each class.
    With captions, there is an item for each, which also holds its cleaned text as `caption`.
    """

    def __init__(
        self,
        clips: pd.DataFrame,
        split: str,
        features: StoredLayers,
        captions: pd.DataFrame | None,
        lease: Lease,
    ) -> None:
        if split not in (splits := [*SPLIT_ORDER, UNLABELLED]):
            raise InputError(f"There is no split {split!r}. The splits are {', '.join(splits)}.")
        self.classes: list[str] = sorted(label_rows(clips)["label"].unique())
        wanted = (clips["split"] == split) & ~clips["pretrain"]
        wanted &= clips["clip_id"].isin(list(features.rows[0]))
        if is_multi_label(clips):
            items = clips.loc[wanted, ["clip_id", "labels"]]
        else:
            labels = pd.Index(self.classes).get_indexer(pd.Index(clips["label"]))
            items = clips.assign(label=labels).loc[wanted, ["clip_id", "label"]]
        if captions is not None:
            captions = inherited(captions, clips)
            items = items.merge(captions[["clip_id"]].assign(caption=captions["text"]))
        self._items: list[Any] = items.to_dict("records")
        self._features, self._lease = features, lease

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, index: int) -> dict[str, Any]:
        item = self._items[index]
        if "labels" in item:
            given = set(item["labels"])
            item = item | {"labels": torch.tensor([float(c in given) for c in self.classes])}
        features = next(self._features.read([item["clip_id"]]))
        return {**item, "features": torch.from_numpy(features.astype("float32"))}
