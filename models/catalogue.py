"""The built-in models, with what each reads and learns. Importing this does not load torch."""

from dataclasses import dataclass, field
from pkgutil import resolve_name
from typing import Any

EMBEDDING = "embedding"
"""Stands for the last layer of every backbone, side by side. VGG16's is fc7."""
CLIP = "clip"
"""Stands for the layer of the first CLIP backbone. A model that reads it gets its text encoder."""
PIXELS = "pixels"
"""Read in place of a layer by models that look at the frames themselves."""


@dataclass(frozen=True)
class ModelSpec:
    network: type | str  # a `Classifier`, a `Captioner` or both, or its name as "module:Class"
    reads: tuple[str, ...]  # the first of these layers that the workspace has
    classifies: bool = False
    captions: bool = False
    defaults: dict[str, Any] = field(default_factory=dict)  # its own training settings
    reads_names: bool = False  # whether it classifies by the names of classes, without labels too
    retrieves: bool = False  # whether it is a `Retrieval`, which learns from captions to search

    @property
    def learns_from_captions(self) -> bool:
        return self.captions or self.retrieves

    def network_class(self) -> Any:
        return resolve_name(self.network) if isinstance(self.network, str) else self.network


_CLASSIFIERS, _CAPTIONERS = "clipmill.models.classifiers", "clipmill.models.captioners"
_MODERN = "clipmill.models.modern"
_CAPTIONING = {"learning_rate": 3e-3, "batch_size": 16, "epochs": 10}

MODELS = {
    "vote": ModelSpec(
        f"{_CLASSIFIERS}:Vote",
        (EMBEDDING,),
        classifies=True,
        defaults={"dropout": 0.8, "learning_rate": 3e-3, "epochs": 10},
    ),
    "tfp": ModelSpec(
        f"{_CLASSIFIERS}:TemporalPooling",
        ("pool5",),
        classifies=True,
        defaults={"width": 4096, "learning_rate": 2e-4},
    ),
    "lstm": ModelSpec(
        f"{_CLASSIFIERS}:Lstm",
        ("pool5", EMBEDDING),
        classifies=True,
        defaults={"width": 128, "learning_rate": 1.5e-4, "epochs": 5},
    ),
    "c3d": ModelSpec(
        f"{_CLASSIFIERS}:C3d",
        (PIXELS,),
        classifies=True,
        defaults={"dropout": 0.2, "learning_rate": 3e-4},
    ),
    "mean-pool": ModelSpec(
        f"{_CAPTIONERS}:MeanPool", (EMBEDDING,), captions=True, defaults=_CAPTIONING
    ),
    "kernel": ModelSpec(
        f"{_MODERN}:Kernel",
        (EMBEDDING,),
        classifies=True,
        defaults={"width": 4096, "dropout": 0.0, "learning_rate": 1e-2, "epochs": 5},
    ),
    "gated": ModelSpec(
        f"{_MODERN}:Gated",
        (EMBEDDING,),
        captions=True,
        defaults=_CAPTIONING
        | {"weight_decay": 0.1, "dropout": 0.35, "embedding": "tuned", "max_words": 3000},
    ),
    "s2vt": ModelSpec(f"{_CAPTIONERS}:S2vt", (EMBEDDING,), captions=True, defaults=_CAPTIONING),
    "multitask": ModelSpec(
        f"{_CAPTIONERS}:Multitask",
        (EMBEDDING,),
        classifies=True,
        captions=True,
        defaults=_CAPTIONING,
    ),
}
CLIP_MODELS = {
    "zero-shot": ModelSpec(
        "clipmill.models.zero_shot:ZeroShot",
        (CLIP,),
        classifies=True,
        defaults={"width": 4096, "dropout": 0.0},
        reads_names=True,
    ),
    "retrieval": ModelSpec(
        "clipmill.models.retrieval:Retrieval",
        (CLIP,),
        defaults={
            "batch_size": 256,
            "captions_per_clip": 20,
            "dropout": 0.3,
            "learning_rate": 3e-4,
            "weight_decay": 1.0,
        },
        retrieves=True,
    ),
}
"""The models that need a CLIP backbone."""
