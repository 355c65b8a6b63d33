"""The balance stage."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from clipmill.engine.errors import InputError
from clipmill.engine.stage import Job, JobStage
from clipmill.engine.wording import some
from clipmill.storage.fingerprints import digest
from clipmill.tasks.balance.leaks import held_out_copies, leak_notes
from clipmill.tasks.balance.output import BalanceOutput
from clipmill.tasks.balance.settings import BalanceSettings
from clipmill.tasks.frames.output import FramesOutput
from clipmill.tasks.ingest.labels import is_multi_label, label_rows
from clipmill.tasks.ingest.msrvtt import CATEGORIES
from clipmill.tasks.ingest.output import IngestOutput
from clipmill.tasks.ingest.records import SPLIT_ORDER
from clipmill.tasks.segment.output import SegmentOutput

PAPER_CATEGORIES = (0, 2, 3, 4, 7, 9, 10, 13, 14, 16)
DROPPED = -1
NAMED_CLASSES = 8


@dataclass(frozen=True)
class Inputs:
    labels: pd.DataFrame  # clip_id, label and split, for each label of each usable clip
    multi_label: bool
    chosen_classes: list[str]
    settings: BalanceSettings


class Balance(JobStage[Inputs]):
    name = "balance"
    version = 2
    tables = ("balance", "classes")

    settings: BalanceSettings
    ingest: IngestOutput
    segment: SegmentOutput
    frames: FramesOutput
    output: BalanceOutput

    @cached_property
    def _copies(self) -> dict[str, str]:
        return held_out_copies(self.segment.clips, self.segment.rows_in(self.frames))

    @cached_property
    def _labels(self) -> pd.DataFrame:
        return label_rows(self.segment.clips)[["clip_id", "label", "split"]]

    def _chosen(self) -> set[str]:
        """Return the listed labels that the settings ask for, in any letter case."""
        labels = {name.casefold(): name for name in self.ingest.labels}
        classes = self.settings.classes
        if classes == "all" or not labels:
            return set(labels.values())
        names = [CATEGORIES[i] for i in PAPER_CATEGORIES] if classes == "paper" else classes
        unknown = [name for name in names if name.casefold() not in labels]
        if unknown and (classes != "paper" or unknown == names):
            raise InputError(
                f"balance.classes: no clip has the label {unknown[0]!r}. "
                f"The labels are {', '.join(sorted(labels.values())[:30])}."
            )
        return {labels[name.casefold()] for name in names if name not in unknown}

    def check(self) -> None:
        self._chosen()

    def inputs(self, job: str) -> Inputs:
        usable = list(self.segment.rows_in(self.frames).keys() - self._copies.keys())
        labels = self._labels[self._labels["clip_id"].isin(usable)].reset_index(drop=True)
        chosen = sorted(self._chosen() & set(labels["label"]))
        return Inputs(labels, is_multi_label(self.segment.clips), chosen, self.settings)

    @staticmethod
    def compute(inputs: Inputs, job: Job) -> None:
        clips, settings = inputs.labels.copy(), inputs.settings
        classes = pd.crosstab(clips["label"], clips["split"]).reindex(
            columns=SPLIT_ORDER, fill_value=0
        )
        kept = classes.index.isin(inputs.chosen_classes) & (classes["train"] >= settings.min_clips)
        classes["class_id"] = np.where(kept, kept.cumsum() - 1, DROPPED)

        clips["class_id"] = clips["label"].map(classes["class_id"])
        learned = clips["class_id"] != DROPPED
        clips = clips.assign(weight=1.0, copies=1)
        training = rebalance(clips[learned & (clips["split"] == "train")], settings.method)
        if inputs.multi_label:
            training = _alike_within_clips(training)
            # A clip whose labels are all dropped stays, as a negative example of every class.
            others = clips[~learned].drop_duplicates("clip_id")
            learned[others.index] = ~others["clip_id"].isin(clips["clip_id"][learned])
        clips.loc[training.index] = training
        clips = clips[learned]

        balanced = (training["weight"] * training["copies"]).groupby(training["label"]).sum()
        classes["balanced"] = balanced.reindex(classes.index, fill_value=0.0)
        classes.reset_index().to_parquet(job.folder / "classes.parquet", index=False)
        clips.to_parquet(job.folder / "balance.parquet", index=False)

    def notes(self) -> list[str]:
        classes = self.output.table("classes").query("class_id != @DROPPED")
        notes = leak_notes(self._copies)
        for split in "validate", "test":
            absent = list(classes["label"][classes[split] == 0])
            if 0 < len(absent) < len(classes):
                names = some(absent, NAMED_CLASSES)
                notes.append(f"Classes with no {split} clip, which its scores leave out: {names}.")
        return notes


def rebalance(clips: pd.DataFrame, method: str) -> pd.DataFrame:
    """Give every class the same total of `weight` times `copies`."""
    if method == "none" or clips.empty:
        return clips
    sizes = clips.groupby("label")["label"].transform("size")
    if method == "weights":
        return clips.assign(weight=len(clips) / clips["label"].nunique() / sizes)
    # A hashed order picks the same clips in every run, whatever else is added.
    rank = clips.sort_values("clip_id", key=lambda ids: ids.map(digest)).groupby("label").cumcount()
    target = sizes.min() if method == "undersample" else sizes.max()
    return clips.assign(copies=target // sizes + rank.reindex(clips.index).lt(target % sizes))


def _alike_within_clips(rows: pd.DataFrame) -> pd.DataFrame:
    """Give each clip the mean weight of its labels, and the most copies that any of them needs."""
    by_clip = rows.groupby("clip_id")
    weights = by_clip["weight"].transform("mean") / by_clip["weight"].mean().mean()
    return rows.assign(weight=weights, copies=by_clip["copies"].transform("max"))
