"""clipmill's own stages, models, backbones and presets. It registers them as any plug-in does."""

from typing import Any

from clipmill.engine.registry import Registry
from clipmill.models.backbones.catalogue import BACKBONES
from clipmill.models.catalogue import CLIP_MODELS, MODELS
from clipmill.tasks.audit.stage import Audit
from clipmill.tasks.balance.stage import Balance
from clipmill.tasks.captions.stage import Captions
from clipmill.tasks.download.stage import Download
from clipmill.tasks.evaluate.stage import Evaluate
from clipmill.tasks.features.stage import Features
from clipmill.tasks.frames.stage import Frames
from clipmill.tasks.ingest.stage import Ingest
from clipmill.tasks.predict.stage import Predict
from clipmill.tasks.report.stage import Report
from clipmill.tasks.segment.stage import Segment
from clipmill.tasks.timelines.stage import Timelines
from clipmill.tasks.train.stage import Train
from clipmill.tasks.vocabulary.stage import Vocabulary

STAGES = (
    Ingest,
    Download,
    Segment,
    Frames,
    Captions,
    Vocabulary,
    Balance,
    Features,
    Audit,
    Train,
    Timelines,
    Evaluate,
    Report,
    Predict,
)
MIGRATIONS = (
    "clipmill.tasks.download.migration:migrate",
    "clipmill.tasks.features.migration:migrate",
)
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


def register(registry: Registry) -> None:
    for stage in STAGES:
        registry.add_stage(stage)
    for name, spec in (*MODELS.items(), *CLIP_MODELS.items(), *BACKBONES.items()):
        registry.add(name, spec)
    registry.presets |= PRESETS
    registry.migrations += MIGRATIONS
