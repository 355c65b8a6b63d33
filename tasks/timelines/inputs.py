"""All that the timelines stage reads, besides each recording."""

from dataclasses import dataclass

from clipmill.tasks.features.sources import Extraction
from clipmill.tasks.frames.settings import FrameSettings
from clipmill.tasks.predict.inputs import TrainedModel


@dataclass(frozen=True)
class Classifiers:
    classifiers: list[TrainedModel]
    frames: FrameSettings
    backbones: list[Extraction]  # those that any of them reads
