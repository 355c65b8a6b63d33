"""The predictor of a workspace's last run."""

from collections.abc import Sequence
from pathlib import Path

from clipmill.engine.errors import InputError
from clipmill.engine.keys import SEPARATOR, merge
from clipmill.engine.published import Published
from clipmill.engine.request import Request
from clipmill.models.backbones.catalogue import BackboneSpec
from clipmill.models.catalogue import ModelSpec
from clipmill.predict.predictor import PluginUsed, Predictor, Setup
from clipmill.tasks.download.settings import DownloadSettings
from clipmill.tasks.evaluate.settings import EvaluateSettings
from clipmill.tasks.features.settings import FeatureSettings
from clipmill.tasks.features.sources import Source, extractions
from clipmill.tasks.frames.settings import FrameSettings
from clipmill.tasks.ingest.settings import DataSettings
from clipmill.tasks.predict.choice import choose, validation_scores
from clipmill.tasks.train.model import Card


def trained_predictor(request: Request, names: Sequence[str]) -> Predictor:
    """Take the named models or, with no names, the best on the validation split."""
    published, settings = Published(request), request.settings
    keys, known = published.record("train")["state"]["keys"], request.registry.all(ModelSpec)
    trained = {name: known[name].spec for name in keys if name in known}
    if not trained:
        raise InputError("The last run trained no model. That needs labels or captions.")
    metrics = published.table("metrics") if published.has("metrics") else None
    classifier, captioner = choose(trained, names, validation_scores(metrics))
    if not (chosen := list(filter(None, (classifier, captioner)))):
        raise InputError(
            f"The {(names or list(trained))[0]} model gives no class or caption. "
            "`clipmill search` uses it."
        )
    folders = {name: published.checked_bundle("train", name).folder for name in chosen}
    cards = [Card.read(folder) for folder in folders.values()]
    made_with, backbones = cards[0].inputs, _backbones(request, cards)
    registered = {name: known[name].plugin for name in folders}
    for name, backbone in request.registry.all(BackboneSpec).items():
        if any(source.name == name for source in backbones):
            registered[name] = backbone.plugin
    setup = Setup(
        classifier=classifier,
        captioner=captioner,
        frames=FrameSettings(count=made_with["frames.count"], size=made_with["frames.size"]),
        backbones=backbones,
        evaluate=settings.of(EvaluateSettings),
        plugins={
            name: PluginUsed(name=plugin.short_name, digest=plugin.digest)
            for name, plugin in registered.items()
            if plugin.digest
        },
    )
    download, data = settings.of(DownloadSettings), settings.of(DataSettings)
    named = (item for _, value in data for item in (value if isinstance(value, list) else [value]))
    lists = [item for item in named if isinstance(item, Path)]
    return Predictor(setup, folders, request.registry, settings.device, download, data, lists)


def _backbones(request: Request, cards: Sequence[Card]) -> list[Source]:
    """Return the backbones that the models read, if the settings still give the same features."""
    present = extractions(request.settings.of(FeatureSettings), request.store)
    hasher = request.create_stages()["features"].hasher
    for card in cards:
        used = {key: value for key, value in card.inputs.items() if key.startswith("features.")}
        names = used.get("features.backbone", "").split(SEPARATOR)
        if used != merge(hasher.describe(present[name]) for name in names if name in present):
            raise InputError(
                "The [features] settings have changed since training. Run again first."
            )
    layers = {layer for card in cards for layer in card.layers}
    return [each.source for each in present.values() if layers & each.spec.layers.keys()]
