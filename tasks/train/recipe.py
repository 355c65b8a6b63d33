"""How one model is trained, once every default is filled in."""

import math
from dataclasses import dataclass, replace
from typing import ClassVar

from clipmill.tasks.train.settings import TrainSettings

MIN_STEPS, MAX_EPOCHS = 400, 100  # a small dataset needs more passes to take enough steps
CAPTIONING = ("embedding", "captions_per_clip", "max_words")  # these mean nothing to a classifier


@dataclass(frozen=True)
class Recipe:
    section: ClassVar[str] = "train"
    seed: int = 0
    epochs: int = 6
    patience: int = 3
    batch_size: int = 32
    learning_rate: float = 1e-3
    weight_decay: float = 0.01
    members: int = 1
    width: int = 512
    dropout: float = 0.5
    embedding: str = "frozen"
    captions_per_clip: int = 8
    max_words: int = 5000


def recipe_for(model: str, settings: TrainSettings, clips: int) -> Recipe:
    spec, chosen = settings.spec(model), settings.chosen(model)
    if spec.retrieves:  # An index holds one network's vectors.
        chosen = {k: v for k, v in chosen.items() if k not in ("members", "embedding", "max_words")}
    elif not spec.captions:
        chosen = {key: value for key, value in chosen.items() if key not in CAPTIONING}
    recipe = Recipe(**spec.defaults | chosen)
    if spec.reads_names:  # It is solved exactly, so further members would be copies.
        return Recipe(width=recipe.width, dropout=0, epochs=0)
    steps = math.ceil(clips / recipe.batch_size)
    epochs = chosen.get("epochs", max(recipe.epochs, min(MIN_STEPS // steps, MAX_EPOCHS)))
    patience = chosen.get("patience", max(recipe.patience, epochs // 5))
    return replace(recipe, epochs=epochs, patience=patience)
