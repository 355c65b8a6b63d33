"""The text encoder that comes with a CLIP backbone."""

from clipmill.engine.errors import InputError
from clipmill.models.clip_text import TextEncoder, has_text_encoder
from clipmill.tasks.features.loading import read_weights
from clipmill.tasks.features.sources import SETTING, Source


def load_text_encoder(source: Source) -> TextEncoder:
    weights = read_weights(source.file())
    if not has_text_encoder(weights):
        raise InputError(
            f"The weights of {source.name} hold no text encoder. Name an OpenCLIP file that has "
            f"both of CLIP's encoders in {SETTING}, or choose another features.backbone."
        )
    return TextEncoder(weights, source.name)
