"""All that one training job reads."""

from dataclasses import dataclass

import pandas as pd

from clipmill.engine.keys import Description
from clipmill.engine.output import File
from clipmill.engine.section import Unkeyed
from clipmill.models.catalogue import ModelSpec
from clipmill.tasks.features.arrays import StoredLayers
from clipmill.tasks.features.sources import Source
from clipmill.tasks.train.examples import NO_CAPTIONS, Examples
from clipmill.tasks.train.recipe import Recipe


@dataclass(frozen=True)
class Inputs:
    """It holds the training and validation splits, so no job can see the test split."""

    model: str
    plugin: str | None  # a hash of the source of the plug-in that has added the model
    spec: Unkeyed[ModelSpec]
    recipe: Recipe
    clips: pd.DataFrame  # clip_id, split
    labels: pd.DataFrame  # class_id, weight and copies of each clip
    label_sets: pd.DataFrame | None  # clip_id and class_id, with several labels a clip
    classes: list[str]
    descriptions: list[list[str]] | None  # of each class, for a model that reads them
    recordings: list[int]  # for each validation clip, a number that those of one recording share
    clip_seconds: float | None  # the median length of the training clips
    features: StoredLayers
    extraction: Description  # the settings under which the frames and features were made
    backbones: Unkeyed[list[Source]]  # those that `extraction` describes
    captions: pd.DataFrame | None  # clip_id, text
    vocabulary: File | None
    pretraining: File | None  # the weights to start from

    def examples(self) -> Examples:
        captions = NO_CAPTIONS if self.captions is None else self.captions.assign(learned=True)
        return Examples(self.clips.join(self.labels), captions, self.classes, self.label_sets)
