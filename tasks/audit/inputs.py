"""All that the audit's two jobs read."""

from dataclasses import dataclass

import pandas as pd

from clipmill.engine.output import File
from clipmill.storage.shards import Row
from clipmill.tasks.features.arrays import StoredLayers


@dataclass(frozen=True)
class PictureInputs:
    """Pictures have a job of their own, so that a label or caption fix reads no frame."""

    frames: dict[str, Row]  # of the audited clips, in id order
    features: StoredLayers


@dataclass(frozen=True)
class FindingInputs:
    frames: dict[str, Row]
    pictures: dict[str, File]  # what the other job has written, by name
    black_clips: dict[
        str, str
    ]  # hashes of their videos, which alone can tell which of them are copies
    labels: pd.DataFrame  # of all listed clips
    captions: File
    corrections: pd.DataFrame
