"""Filling in the pages, which escape all text and hold their own pictures."""

import base64
import io
from collections.abc import Iterable, Mapping
from typing import Any

import jinja2
import numpy as np
from PIL import Image

from clipmill.media.thumbnails import a_few
from clipmill.storage.shards import Row
from clipmill.tasks.frames.arrays import read_frames

STRIP_FRAMES, THUMBNAIL = 4, 120


def fill(template: str, **values: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("clipmill.tasks", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "base64": lambda data: base64.b64encode(data).decode(),
        "points": lambda value: f"{100 * value:.1f}",
        "thousands": lambda value: f"{value:,}",
    }
    return environment.get_template(template).render(**values)


def strips(rows: Mapping[str, Row], clip_ids: Iterable[str]) -> dict[str, bytes]:
    """Return a few frames of each clip side by side, as a JPEG."""
    rows, found = {clip_id: rows[clip_id] for clip_id in clip_ids}, {}
    for clip_id, frames in zip(rows, read_frames(rows.values()), strict=True):
        shown = a_few(frames, STRIP_FRAMES)
        image, jpeg = Image.fromarray(np.hstack(list(shown))), io.BytesIO()
        image.resize((THUMBNAIL * len(shown), THUMBNAIL)).save(jpeg, "JPEG", quality=80)
        found[clip_id] = jpeg.getvalue()
    return found
