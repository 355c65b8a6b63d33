"""Where the backbone's weights come from."""

from pathlib import Path

from clipmill.tasks.features.settings import FeatureSettings
from clipmill.tasks.hub import HubFile

VGG16 = HubFile(
    "timm/vgg16.tv_in1k",
    "model.safetensors",
    "57b026918159a6bf9faf8405c3a551903768e7138989d9c6224a14227203fad8",
    "features.weights",
)


def weights_file(settings: FeatureSettings) -> Path:
    return settings.weights or VGG16.fetch()
