"""Refusing a search that cannot be answered, before anything slow is loaded."""

from clipmill.engine.errors import InputError
from clipmill.tasks.features.settings import CLIP_ADVICE, FeatureSettings


def check_query(features: FeatureSettings, text: str | None, like: object, top: int) -> None:
    if (text is None) == (like is None):
        raise InputError("Give either a text or an example (--like) to search for.")
    if top < 1:
        raise InputError(f"top must be at least 1, not {top}.")
    if text is not None and not text.strip():
        raise InputError("The text to search for is empty.")
    if text is not None and not features.clip_backbone:
        raise InputError(
            f"Searching by words needs a CLIP backbone, and this workspace has "
            f"{', '.join(features.backbone)}. {CLIP_ADVICE}"
        )
