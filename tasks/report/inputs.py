"""All that the report shows."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from clipmill.engine.output import File
from clipmill.storage.shards import Row


@dataclass(frozen=True)
class Inputs:
    clipmill: str  # its version
    settings: dict[str, Any]
    notes: list[str]
    clips: pd.DataFrame
    frames: dict[str, Row]  # of the usable clips
    failures: pd.DataFrame
    classes: File
    captions: File
    spelling: File
    vocabulary: File
    unknown_words: File
    audit: File
    # These have a file for each model.
    history: dict[str, File]
    learning_curves: dict[str, File]
    metrics: dict[str, File]
    predictions: dict[str, File]
    class_metrics: dict[str, File]
    event_metrics: dict[str, File]
