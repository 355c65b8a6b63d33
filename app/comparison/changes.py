"""What differed between two runs, in settings and in data."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from clipmill.comparison.runs import Run

type Changes = dict[str, list[str]]
"""The ids of the clips with each kind of change."""


def changed_settings(before: Run, after: Run) -> list[dict[str, Any]]:
    """A value of None is one that was not set."""
    old, new = (
        run.record["settings"] | {"clipmill version": run.record["clipmill"]}
        for run in (before, after)
    )
    return [
        {"setting": key, "before": old.get(key), "after": new.get(key)}
        for key in old | new
        if old.get(key) != new.get(key)
    ]


def changed_data(before: Run, after: Run) -> Changes:
    """Return the kinds of change that occur, as far as both runs went."""
    changes: Changes = {}
    for table, compare in {
        "clips": _clips,
        "download": _videos,
        "raw_captions": _captions,
        "failures": _failures,
    }.items():
        old, new = before.views.get(table), after.views.get(table)
        if old and new and old != new:
            changes |= compare(before, after)
    # A clip that came or went is not listed again for its captions or its failure.
    came_or_went = {*changes.get("added", ()), *changes.get("removed", ())}
    for kind in changes.keys() - {"added", "removed"}:
        changes[kind] = [clip_id for clip_id in changes[kind] if clip_id not in came_or_went]
    return {kind: clip_ids for kind, clip_ids in changes.items() if clip_ids}


def _clips(before: Run, after: Run) -> Changes:
    old, new = (run.table("clips").set_index("clip_id") for run in (before, after))
    for clips in (old, new):
        clips["labels"] = clips["labels"].map(frozenset)
    return {
        "added": sorted(new.index.difference(old.index)),
        "removed": sorted(old.index.difference(new.index)),
        "relabelled": _differing(old, new, ["labels"]),
        "moved": _differing(old, new, ["split"]),
        "window_changed": _differing(old, new, ["start", "end"]),
    }


def _videos(before: Run, after: Run) -> Changes:
    """Files are named by their checksum, so those that both runs have need not be read."""
    old, new = ({file.name: file for file in run.files("download")} for run in (before, after))
    own = [[old[name] for name in old.keys() - new], [new[name] for name in new.keys() - old]]
    if not all(own):
        return {}
    first, second = (
        pd.concat(pd.read_parquet(file, columns=["clip_id", "video"]) for file in files)
        for files in own
    )
    changed = _differing(first.set_index("clip_id"), second.set_index("clip_id"), ["video"])
    return {"video_changed": changed}


def _captions(before: Run, after: Run) -> Changes:
    old, new = (
        caption_hashes(run.table("raw_captions", ["clip_id", "raw"])) for run in (before, after)
    )
    return {"captions_changed": sorted({clip_id for clip_id, _ in old.items() ^ new.items()})}


def caption_hashes(captions: pd.DataFrame) -> dict[Any, int]:
    """Return a hash of each clip's captions, in whichever order they come."""
    hashes = pd.util.hash_pandas_object(captions["raw"], index=False)
    return hashes.groupby(captions["clip_id"]).sum().to_dict()


def _failures(before: Run, after: Run) -> Changes:
    old, new = (set(run.table("failures", ["clip_id"])["clip_id"]) for run in (before, after))
    return {"set_aside": sorted(new - old), "usable_again": sorted(old - new)}


def _differing(old: pd.DataFrame, new: pd.DataFrame, columns: Iterable[str]) -> list[str]:
    """Return the clips of both tables that differ in these columns. Two empty cells are equal."""
    old, new = old[list(columns)].align(new[list(columns)], join="inner")
    return sorted(old.index[((old != new) & (old.notna() | new.notna())).any(axis=1)])
