"""The `[train]` settings."""

from typing import Annotated, Any, Literal

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationInfo,
    field_validator,
)

from clipmill.engine.registry import Registered, Registry, load_registry
from clipmill.engine.section import Name, Section, Unkeyed, listed
from clipmill.models.catalogue import ModelSpec


class Tuning(Section):
    """Settings of a model's training. One that is left out takes the model's own default."""

    seed: NonNegativeInt | None = None
    """Fixes the first weights, the order of clips and dropout."""
    epochs: PositiveInt | None = None
    """The most passes over the training clips. Without it, small datasets get more."""
    patience: PositiveInt | None = None
    """Stop after this many epochs without a better validation loss."""
    batch_size: PositiveInt | None = None
    """Clips in a step, each with its captions."""
    learning_rate: PositiveFloat | None = None
    """AdamW's highest rate, which then falls along a cosine."""
    weight_decay: NonNegativeFloat | None = None
    """AdamW's weight decay."""
    members: int | None = Field(None, ge=1, le=16)
    """How many networks of a kind are trained side by side and answer together."""
    width: int | None = Field(None, ge=1, le=8192)
    """The size of the model's hidden layers."""
    dropout: float | None = Field(None, ge=0, lt=1)
    """The share of activations dropped in training."""
    embedding: Literal["frozen", "tuned", "learned"] | None = None
    """A captioner's word vectors: GloVe "frozen" or "tuned", or "learned" from nothing."""
    captions_per_clip: PositiveInt | None = None
    """How many of a clip's captions an epoch draws, favouring those that agree with the rest."""
    max_words: PositiveInt | None = None
    """A captioner uses this many of the vocabulary's most frequent words."""


class TrainSettings(Tuning):
    section = "train"

    models: Annotated[list[Name], BeforeValidator(listed)] = ["vote", "lstm", "s2vt"]  # noqa: RUF012
    """Of vote, tfp, lstm, c3d, kernel, zero-shot, mean-pool, s2vt, gated, multitask, retrieval."""
    model: dict[str, Tuning] = Field(default_factory=dict)
    """Settings for one model alone, as in model.lstm.width = 256."""
    allow_partial: Unkeyed[bool] = False
    """Train even while clips are waiting on a temporary download failure."""

    _registered: dict[str, Registered[ModelSpec]]

    def model_post_init(self, context: Any) -> None:
        self._registered = _models(context)

    @field_validator("models", "model")
    @classmethod
    def _known(cls, names: Any, info: ValidationInfo) -> Any:
        known = _models(info.context)
        for name in names:
            if name not in known:
                raise ValueError(f"there is no model {name!r}; choose from {', '.join(known)}")
        return names

    def registered(self, model: str) -> Registered[ModelSpec]:
        return self._registered[model]

    def spec(self, model: str) -> ModelSpec:
        return self._registered[model].spec

    def chosen(self, model: str) -> dict[str, Any]:
        """Return what the user has set for a model."""
        fields = set(Tuning.model_fields)
        own = self.model.get(model, Tuning()).model_dump(exclude_none=True)
        return self.model_dump(include=fields, exclude_none=True) | own


def _models(context: Any) -> dict[str, Registered[ModelSpec]]:
    registry: Registry = context["registry"] if context else load_registry()
    return registry.all(ModelSpec)
