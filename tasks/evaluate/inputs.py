"""All that scoring one model reads."""

from dataclasses import dataclass

import pandas as pd

from clipmill.engine.output import File
from clipmill.engine.section import Unkeyed
from clipmill.models.catalogue import ModelSpec
from clipmill.storage.shards import Row
from clipmill.tasks.evaluate.settings import EvaluateSettings
from clipmill.tasks.features.arrays import StoredLayers
from clipmill.tasks.features.sources import Source

HELD_OUT = ("validate", "test")

type Coverage = dict[str, dict[str, dict[str, int]]]
"""By task and split, how many clips are `listed`, and how many of those are `corrected`."""


@dataclass(frozen=True)
class Recordings:
    """The held-out recordings, where `data.background` makes timed clips into events."""

    events: pd.DataFrame  # recording, split, start, end, corrected, label
    spans: pd.DataFrame  # recording, start, end, label, probability
    seconds: dict[str, float]  # the length of each that has a timeline


@dataclass(frozen=True)
class Inputs:
    model: list[File]  # its card and its weights
    plugin: str | None  # a hash of the source of the plug-in that has added the model
    spec: Unkeyed[ModelSpec]
    clips: pd.DataFrame  # of all splits, since baselines come from the training split
    label_sets: pd.DataFrame | None  # clip_id and class_id, with several labels a clip
    captions: pd.DataFrame
    features: StoredLayers  # of the held-out clips
    frames: dict[str, Row]  # of the training and test clips, whose scenes are compared
    recordings: Recordings | None
    coverage: Coverage
    clip: Unkeyed[Source | None]  # a retrieval model's backbone, which its card describes
    settings: EvaluateSettings | None  # None for a classifier, which none of them affects
