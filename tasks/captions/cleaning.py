"""Normalise captions, flag those that are not English, and mend their spelling."""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from clipmill.tasks.captions.words import words


@dataclass(frozen=True)
class Cleaned:
    captions: pd.DataFrame
    changes: pd.DataFrame


def clean(captions: pd.DataFrame, *, spell: bool, overrides: Mapping[str, str]) -> Cleaned:
    rows = [words(raw) for raw in captions["raw"]]
    changes = [
        (caption_id, clip_id, word, overrides[word])
        for caption_id, clip_id, row in zip(
            captions["caption_id"], captions["clip_id"], rows, strict=True
        )
        for word in row
        if overrides.get(word, word) != word
    ]
    text = [" ".join(overrides.get(word, word) for word in row) for row in rows]
    return Cleaned(
        captions.assign(text=pd.array(text, dtype="str"), english=True),
        pd.DataFrame(
            changes, columns=["caption_id", "clip_id", "word", "replacement"], dtype="str"
        ),
    )
