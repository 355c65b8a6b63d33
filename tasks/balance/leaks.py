"""Find exact copies of held-out clips, which would leak them into training or model selection."""

from collections.abc import Mapping

import pandas as pd

from clipmill.engine.wording import counted, some
from clipmill.storage.shards import Row
from clipmill.tasks.ingest.records import SPLIT_ORDER


def held_out_copies(clips: pd.DataFrame, frames: Mapping[str, Row]) -> dict[str, str]:
    """Map each clip to a clip with identical frames in a later split: train, validate, test."""
    clips = clips[clips["split"].isin(SPLIT_ORDER)]
    ranks = clips["split"].map(SPLIT_ORDER.index).tolist()
    usable = [
        (rank, clip_id, frames[clip_id].entry.digest)
        for rank, clip_id in zip(ranks, clips["clip_id"].tolist(), strict=True)
        if clip_id in frames
    ]
    latest = {pixels: (rank, clip_id) for rank, clip_id, pixels in sorted(usable)}
    return {
        clip_id: latest[pixels][1] for rank, clip_id, pixels in usable if rank < latest[pixels][0]
    }


def leak_notes(copies: Mapping[str, str]) -> list[str]:
    pairs = [f"{copy} is {original}" for copy, original in copies.items()]
    note = (
        f"Left {counted(len(pairs), 'clip')} out of training for being identical to a test or "
        f"validation clip, which would flatter the scores: {some(pairs)}."
    )
    return [note] if pairs else []
