"""Splitting the features of workspace format 1, where all backbones shared one checkpoint."""

from clipmill.engine.keys import SEPARATOR, Description, clip_key
from clipmill.engine.settings import Settings
from clipmill.engine.stage import Result
from clipmill.storage.fingerprints import digest
from clipmill.storage.shards import Row, Shards, latest_rows
from clipmill.storage.store import Store
from clipmill.storage.views import all_records
from clipmill.tasks.features.arrays import StoredLayers, feature_row
from clipmill.tasks.features.settings import FeatureSettings


def migrate(store: Store, settings: Settings) -> None:
    """The caller holds the lock. It only adds to the store, so it can be cut short and repeated."""
    frames = {row.digest for row in latest_rows(Shards(store, "frames").all()).values()}
    for path, record in all_records(store):
        if path.stem == "features":
            _split(store, record["state"]["inputs"], frames, settings.of(FeatureSettings))


def _split(store: Store, inputs: Description, frames: set[str], settings: FeatureSettings) -> None:
    shards = Shards(store, "features")
    rows, joint = latest_rows(shards.all()), digest(inputs)
    names, weights = (inputs[f"features.{key}"].split(SEPARATOR) for key in ("backbone", "weights"))
    for name, checksum in zip(names, weights, strict=True):
        own = inputs | {"features.backbone": name, "features.weights": checksum}
        if name in settings.registered:
            own.pop("features.size", None)
        old: dict[str, Row] = {
            key: row
            for pixels in sorted(frames)
            if (key := clip_key(digest(own), pixels)) not in rows
            if (row := rows.get(clip_key(joint, pixels)))
        }
        layers = settings.layers_of(name)
        stored = StoredLayers(layers, [old] * len(layers))
        with shards.writer() as writer:
            for key, arrays in zip(old, stored.read_each(list(old)), strict=True):
                result = Result(*feature_row(dict(zip(stored.names, arrays, strict=True))))
                entry = old[key].entry._replace(key=key, digest=result.digest, info=result.info)
                writer.add(entry, result.table(entry.name))
