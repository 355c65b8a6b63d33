"""The output of the features stage."""

from collections.abc import Set

from clipmill.engine.output import ClipOutput
from clipmill.models.catalogue import EMBEDDING
from clipmill.tasks.features.arrays import StoredLayers
from clipmill.tasks.features.settings import FeatureSettings


class FeaturesOutput(ClipOutput):
    """Each backbone is a part, with a column for each of its layers."""

    settings: FeatureSettings

    def stored(self, layer: str = EMBEDDING, among: Set[str] | None = None) -> StoredLayers:
        layers = self.settings.layers()[layer]
        return StoredLayers(layers, [self.rows(each.backbone, among) for each in layers])
