"""The predictor of a workspace's last run."""

from collections.abc import Sequence
from typing import Any

from clipmill.engine.errors import InputError
from clipmill.engine.published import Published
from clipmill.engine.request import Request
from clipmill.engine.run import Run
from clipmill.models.backbones.catalogue import backbone_spec
from clipmill.models.catalogue import MODELS
from clipmill.predict.predictor import Predictor, Setup, choose
from clipmill.storage.bundles import Bundles
from clipmill.storage.upkeep import damage
from clipmill.tasks.features.sources import sources
from clipmill.tasks.features.stage import Features
from clipmill.tasks.frames.settings import FrameSettings
from clipmill.tasks.train.model import Card


def trained_predictor(request: Request, names: Sequence[str]) -> Predictor:
    """Take the named models or, with no names, the best on the validation split."""
    published, settings = Published(request), request.settings
    state = published.record("train")["state"]
    keys = state["keys"]
    trained = [name for name in keys if name in MODELS]
    if not trained:
        raise InputError("The last run trained no model. That needs labels or captions.")
    scores: dict[Any, float] = {}
    if published.has("metrics"):
        metrics = published.table("metrics").query("split == 'validate'")
        scores = metrics.set_index(["model", "metric"])["value"].to_dict()
    classifier, captioner = choose(trained, names, scores)

    folders = {}
    for name in filter(None, (classifier, captioner)):
        if (bundle := Bundles(request.store, "train").get(keys[name])) is None:
            raise InputError(f"The {name} model is damaged. `clipmill run` repairs it.")
        files = [(bundle.folder / file, checksum) for file, checksum in bundle.digests.items()]
        for path, _ in damage(files):
            raise InputError(f"{path} is damaged. Delete it, and `clipmill run` trains it again.")
        folders[name] = bundle.folder
    cards = [Card.read(folder) for folder in folders.values()]
    inputs = {key: value for card in cards for key, value in card.inputs.items()}
    used = {key: value for key, value in inputs.items() if key.startswith("features.")}
    if used and used != Features().inputs(Run(request)):
        raise InputError("The [features] settings have changed since training. Run again first.")

    layers = {layer for card in cards for layer in card.layers}
    backbones = sources(settings.features, request.store)
    setup = Setup(
        classifier=classifier,
        captioner=captioner,
        frames=FrameSettings(count=inputs["frames.count"], size=inputs["frames.size"]),
        backbones=[source for source in backbones if layers & {*backbone_spec(source.name).layers}],
        evaluate=settings.evaluate,
    )
    return Predictor(setup, folders, settings.device, settings.download)
