"""All the settings of a workspace. Each stage's own section is defined beside the stage."""

from typing import Any, Literal

from pydantic import Field, NonNegativeFloat, PositiveInt

from clipmill.engine.section import Name, Section
from clipmill.tasks.balance.settings import BalanceSettings
from clipmill.tasks.captions.settings import CaptionSettings
from clipmill.tasks.download.settings import DownloadSettings
from clipmill.tasks.evaluate.settings import EvaluateSettings
from clipmill.tasks.features.device import DEVICES
from clipmill.tasks.features.settings import FeatureSettings
from clipmill.tasks.frames.settings import FrameSettings
from clipmill.tasks.ingest.settings import DataSettings
from clipmill.tasks.train.settings import TrainSettings
from clipmill.tasks.vocabulary.settings import VocabularySettings

PRESETS: dict[str, dict[str, Any]] = {
    "paper": {
        "data.split": "given",
        "frames.count": 15,
        "vocabulary.vectors": "glove.6B.50d",
        "balance.classes": "paper",
        "balance.method": "none",
        "train.models": ["vote", "tfp", "lstm", "c3d", "mean-pool", "s2vt", "multitask"],
        "train.embedding": "frozen",
    },
    "best": {
        "features.backbone": "vit_large_patch14_clip_quickgelu_224.openai",
        "vocabulary.vectors": "glove.6B.50d",
        "train.models": ["kernel", "gated"],
        "train.model.gated.members": 3,
        "evaluate.samples": 128,
    },
}
SECRETS = {"download.proxy"}
"""The settings whose values may hold a password."""


class Settings(Section):
    preset: Literal["paper", "best"] | None = None
    """A named set of settings, under your own: "paper" (the 2017 study) or "best" (top scores)."""
    device: Name = Field("auto", pattern=DEVICES)
    """Where networks run: "auto", "cpu", "cuda" or "cuda:1"."""
    workers: PositiveInt | None = None
    """How many videos are decoded at once. Without it, one for each core."""
    dask_scheduler: str | None = None
    """The address of a Dask scheduler to compute on, as in "tcp://head:8786"."""
    lock_timeout_seconds: NonNegativeFloat = 3600
    """How long a run waits for another that is using the workspace."""
    data: DataSettings
    download: DownloadSettings = DownloadSettings()
    frames: FrameSettings = FrameSettings()
    captions: CaptionSettings = CaptionSettings()
    vocabulary: VocabularySettings = VocabularySettings()
    balance: BalanceSettings = BalanceSettings()
    features: FeatureSettings = FeatureSettings()
    train: TrainSettings = TrainSettings()
    evaluate: EvaluateSettings = EvaluateSettings()

    def pick(self, *names: str) -> dict[str, Any]:
        """Return the named settings, and those in the named sections, as plain values."""
        return {
            key: value
            for key, value in flatten(self.model_dump(mode="json")).items()
            if any(key == name or key.startswith(f"{name}.") for name in names)
        }


def flatten(tables: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Turn nested tables into values under dotted keys."""
    flat: dict[str, Any] = {}
    for name, value in tables.items():
        if isinstance(value, dict):
            flat |= flatten(value, f"{prefix}{name}.")
        else:
            flat[prefix + name] = value
    return flat
