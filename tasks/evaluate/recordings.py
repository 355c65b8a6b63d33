"""The recordings on which events can be scored, and their true events."""

import pandas as pd

from clipmill.tasks.ingest.output import IngestOutput

COLUMNS = {
    "recording": "str",
    "split": "str",
    "start": "float",
    "end": "float",
    "corrected": "bool",
    "label": "str",
}


def held_out_recordings(ingest: IngestOutput) -> dict[str, str]:
    """Return the split of each recording whose clips all validate, or all test."""
    clips = ingest.clips
    by_video = clips.groupby(["root", "path", "url"], dropna=False)["split"]
    is_missing = clips["path"].isna() & clips["url"].isna()
    in_one_split = is_missing | (by_video.transform("nunique") == 1)
    whole = clips["clip_id"].isin(list(ingest.recordings)) & in_one_split
    splits = clips[whole & (clips["split"] != "train")].set_index("clip_id")["split"]
    # An event may have a file of its own, and is then not among its video's clips above.
    return {
        str(recording): split
        for recording, split in splits.items()
        if {event.split for event in ingest.recordings[str(recording)]} <= {split, None}
    }


def true_events(ingest: IngestOutput, classes: list[str]) -> pd.DataFrame:
    """Return a row for each label of each event in the held-out recordings.

    An event that is dropped, or has none of the classes, has no label. One that is labelled as
    background is no event.
    """
    labels = dict(zip(ingest.clips["clip_id"], ingest.clips["labels"], strict=True))
    corrected, rows = set(ingest.table("corrections")["clip_id"]), []
    for recording, split in held_out_recordings(ingest).items():
        for event in ingest.recordings[recording]:
            known = [label for label in labels.get(event.clip_id, ()) if label in classes]
            fields = recording, split, event.start, event.end, event.clip_id in corrected
            rows += [(*fields, label) for label in known or [None]]
    events = pd.DataFrame(rows, columns=list(COLUMNS)).astype(COLUMNS)
    return events[events["label"] != ingest.settings.background].reset_index(drop=True)
