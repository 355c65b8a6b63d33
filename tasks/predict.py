"""A class and a caption for new videos, through the code that made the training data."""

import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clipmill.models.catalogue import MODELS, PIXELS
from clipmill.storage.bundles import Bundles
from clipmill.tasks import progress
from clipmill.tasks.device import choose_device
from clipmill.tasks.errors import ClipError, InputError
from clipmill.tasks.features.extractor import load_extractor
from clipmill.tasks.features.stage import Features
from clipmill.tasks.frames.sampling import sample
from clipmill.tasks.published import Published
from clipmill.tasks.request import Request
from clipmill.tasks.run import Run
from clipmill.tasks.settings import Settings
from clipmill.tasks.train.model import Model, shrink

CHOSEN_BY = {"class": "accuracy", "caption": "cider"}


def predict(
    request: Request, videos: Sequence[str], names: Sequence[str] = ()
) -> Iterator[dict[str, Any]]:
    """Yield for each video its class and caption, or else an `error`."""
    settings, models = request.settings, _load(request, names)
    inputs = {key: value for model in models.values() for key, value in model.card.inputs.items()}
    now = Features().inputs(Run(request))
    if any(inputs.get(key, value) != value for key, value in now.items()):
        raise InputError("The [features] settings have changed since training. Run again first.")
    for video in progress.track(videos, "predict", "videos"):
        try:
            frames = _frames(video, inputs["frames.count"], inputs["frames.size"], settings)
        except ClipError as error:
            yield {"video": video, "error": error.reason}
        else:
            yield {"video": video, **_answer(models, frames, settings)}


def _load(request: Request, names: Sequence[str]) -> dict[str, Model]:
    """Return by task the named models or, with no names, the best on the validation split."""
    published = Published(request)
    keys = published.record("train")["state"]["keys"]
    trained = [name for name in keys if name in MODELS]
    if not trained:
        raise InputError("The last run trained no model. That needs labels or captions.")
    if unknown := [name for name in names if name not in trained]:
        raise InputError(f"There is no trained model {unknown[0]!r}, only {', '.join(trained)}.")
    bundles, device = Bundles(request.store, "train"), choose_device(request.settings.device)
    scores = {}
    if published.has("metrics"):
        metrics = published.table("metrics").query("split == 'validate'")
        scores = metrics.set_index(["model", "metric"])["value"].to_dict()
    models = {}
    for task, metric in CHOSEN_BY.items():
        for name in sorted(names or trained, key=lambda name: -scores.get((name, metric), 0)):
            if MODELS[name].classifies if task == "class" else MODELS[name].captions:
                if (bundle := bundles.get(keys[name])) is None:
                    raise InputError(f"The {name} model is damaged. `clipmill run` repairs it.")
                models[task] = Model.load(bundle.folder, device)
                break
    return models


def _frames(video: str, count: int, size: int, settings: Settings) -> NDArray[np.uint8]:
    if "://" not in video:
        return sample(Path(video), None, None, count=count, size=size).pixels
    from clipmill.tasks.download.fetch import Window, fetch

    with tempfile.TemporaryDirectory() as folder:
        (found,) = fetch(
            video, [Window(None, None)], Path(folder), settings.download, progress.stop
        )
        if isinstance(found, ClipError):
            raise found
        return sample(found.path, found.start, found.end, count=count, size=size).pixels


def _answer(
    models: dict[str, Model], frames: NDArray[np.uint8], settings: Settings
) -> dict[str, Any]:
    inputs: dict[str, NDArray[Any]] = {PIXELS: shrink(frames)}
    answer: dict[str, Any] = {"label": None, "probability": None, "caption": None}
    for task, model in models.items():
        card, reads = model.card, MODELS[model.card.name].reads
        if reads not in inputs:
            inputs |= next(load_extractor(settings.features, settings.device).extract([frames]))
        probabilities, caption = next(model.predict([inputs[reads]], settings.evaluate))
        if task == "caption":
            answer |= {"caption": caption, "captioner": card.name}
        elif probabilities is not None:
            label, probability = card.classes[probabilities.argmax()], float(probabilities.max())
            answer |= {"label": label, "probability": probability, "classifier": card.name}
    return answer
