"""The balance stage."""

from typing import Any

import numpy as np
import pandas as pd

from clipmill.engine.errors import InputError
from clipmill.engine.run import Run
from clipmill.engine.stage import Job, JobStage
from clipmill.engine.wording import some
from clipmill.storage.fingerprints import digest, digest_table
from clipmill.tasks.balance.leaks import leak_notes, left_out
from clipmill.tasks.ingest.msrvtt import CATEGORIES
from clipmill.tasks.ingest.records import SPLIT_ORDER

PAPER_CATEGORIES = (0, 2, 3, 4, 7, 9, 10, 13, 14, 16)
DROPPED = -1
NAMED_CLASSES = 8


def _labelled(run: Run) -> pd.DataFrame:
    clips = run.table("ingest", "clips")
    usable = clips["clip_id"].isin(list(run.rows("frames"))) & clips["label"].notna()
    usable &= ~clips["clip_id"].isin(list(left_out(run)))
    return clips.loc[usable, ["clip_id", "label", "split"]].reset_index(drop=True)


def _chosen(run: Run) -> set[str]:
    """Return the listed labels that the settings ask for, in any letter case."""
    labels = {name.casefold(): name for name in run.table("ingest", "clips")["label"].dropna()}
    classes = run.settings.balance.classes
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


class Balance(JobStage):
    name = "balance"
    version = 2
    reads = ("frames",)
    uses = ("balance",)
    tables = ("balance", "classes")

    def prepare(self, run: Run) -> None:
        _chosen(run)

    def inputs(self, run: Run, name: str) -> dict[str, Any]:
        return {"labels": digest_table(_labelled(run)), **run.settings.pick(*self.uses)}

    def compute(self, run: Run, job: Job) -> None:
        clips, settings = _labelled(run), run.settings.balance
        classes = pd.crosstab(clips["label"], clips["split"]).reindex(
            columns=SPLIT_ORDER, fill_value=0
        )
        kept = classes.index.isin(_chosen(run)) & (classes["train"] >= settings.min_clips)
        classes["class_id"] = np.where(kept, kept.cumsum() - 1, DROPPED)

        clips["class_id"] = clips["label"].map(classes["class_id"])
        clips = clips[clips["class_id"] != DROPPED].assign(weight=1.0, copies=1)
        training = rebalance(clips[clips["split"] == "train"], settings.method)
        clips.loc[training.index] = training

        balanced = (training["weight"] * training["copies"]).groupby(training["label"]).sum()
        classes["balanced"] = balanced.reindex(classes.index, fill_value=0.0)
        classes.reset_index().to_parquet(job.folder / "classes.parquet", index=False)
        clips.to_parquet(job.folder / "balance.parquet", index=False)

    def notes(self, run: Run) -> list[str]:
        classes, notes = (
            run.table(self.name, "classes").query("class_id != @DROPPED"),
            leak_notes(run),
        )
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
