"""Warn when test clips come from the same source videos as training or validation clips."""

import pandas as pd


def overlap_notes(clips: pd.DataFrame) -> list[str]:
    is_test = clips["split"] == "test"
    shared = clips["clip_id"][is_test & clips["source"].isin(clips["source"][~is_test])]
    if shared.empty:
        return []
    return [
        f"{len(shared):,} of {is_test.sum():,} test clips share a source video with a training or "
        f"validation clip ({shared.iloc[0]}, for one), which flatters the test scores."
    ]
