"""The rows of the `predict` table, from stored features."""

from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa
from numpy.typing import NDArray

from clipmill.engine.stage import Result
from clipmill.storage.fingerprints import digest
from clipmill.tasks.evaluate.settings import EvaluateSettings
from clipmill.tasks.features.arrays import StoredLayers
from clipmill.tasks.features.device import choose_device
from clipmill.tasks.predict.answers import Models
from clipmill.tasks.predict.inputs import BestModels, ClipRows, TrainedModel
from clipmill.tasks.train.model import Model, random_state_lock, read_inputs

COLUMNS = {
    "label": pa.string(),
    "probability": pa.float64(),
    "probabilities": pa.list_(pa.float32()),
    "caption": pa.string(),
    "labels": pa.list_(pa.string()),
}


def load_model(trained: TrainedModel, device: str) -> Model:
    with random_state_lock:
        return Model.load(trained.files[0].path.parent, trained.spec, choose_device(device))


def predict_rows(clips: Sequence[ClipRows], best: BestModels, device: str) -> Iterator[Result]:
    def load(trained: TrainedModel | None) -> Model | None:
        return load_model(trained, device) if trained else None

    classifier = load(best.classifier)
    captioner = classifier if best.captioner == best.classifier else load(best.captioner)
    models = Models(classifier, captioner, best.decoding or EvaluateSettings())

    def read(model: Model) -> Iterator[NDArray[Any]]:
        trained = best.classifier if model is classifier else best.captioner
        assert trained
        rows = [
            {str(n): clip[layer.name] for n, clip in enumerate(clips)} for layer in trained.layers
        ]
        return read_inputs(StoredLayers(trained.layers, list(rows)), list(rows[0]))

    for prediction in models.predict(read):
        answer = models.answer(prediction)
        if prediction.probabilities is not None:
            answer["probabilities"] = prediction.probabilities.tolist()
        values = {name: pa.array([answer.get(name)], kind) for name, kind in COLUMNS.items()}
        yield Result(values, digest([answer.get(name) for name in COLUMNS]))
