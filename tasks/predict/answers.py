"""From loaded models and clips' inputs to the fields of an answer."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clipmill.tasks.features.arrays import side_by_side
from clipmill.tasks.train.model import Card, Decoding, Model, Prediction

type Layers = Mapping[str, NDArray[Any]]
"""One clip's [frames, ...] by the name of the layer, or by `PIXELS`."""


def inputs_of(model: Model, layers: Layers) -> NDArray[Any]:
    return side_by_side([layers[name] for name in model.card.layers])


@dataclass(frozen=True)
class Models:
    """The models that answer together. One model may have both roles."""

    classifier: Model | None
    captioner: Model | None
    decoding: Decoding

    def predict(self, read: Callable[[Model], Iterable[NDArray[Any]]]) -> Iterator[Prediction]:
        """Yield the classifier's probabilities and the captioner's caption for each clip.

        `read` gives the clips as a model reads them, in the same order for each model.
        """
        each = [model.predict(read(model), self.decoding) for model in self]
        for predictions in zip(*each, strict=True):
            yield Prediction(
                predictions[0].probabilities if self.classifier else None,
                predictions[-1].caption if self.captioner else None,
            )

    def answer(self, prediction: Prediction) -> dict[str, Any]:
        """Return `label`, `probability` and `caption`, and the names of the models that gave them.

        A multi-label classifier adds `labels` and `label_probabilities`, the likeliest first.
        """
        answer: dict[str, Any] = {"label": None, "probability": None, "caption": None}
        if self.classifier and prediction.probabilities is not None:
            answer |= _labels(self.classifier.card, prediction.probabilities)
        if self.captioner:
            answer |= {"caption": prediction.caption, "captioner": self.captioner.card.name}
        return answer

    def __iter__(self) -> Iterator[Model]:
        """Yield each model once, the classifier first."""
        return iter(dict.fromkeys(filter(None, (self.classifier, self.captioner))))


def _labels(card: Card, probabilities: NDArray[np.float32]) -> dict[str, Any]:
    fields: dict[str, Any] = {
        "label": card.classes[probabilities.argmax()],
        "probability": float(probabilities.max()),
        "classifier": card.name,
    }
    if card.shape.multi_label:
        given = card.labels(probabilities)
        fields |= {"labels": list(given), "label_probabilities": list(given.values())}
    return fields
