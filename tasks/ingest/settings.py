"""The `[data]` settings."""

import re
from pathlib import Path
from typing import Annotated, Literal

from pydantic import (
    BeforeValidator,
    Field,
    PositiveFloat,
    PositiveInt,
    StringConstraints,
    field_validator,
)

from clipmill.engine.section import Section, UserPath, flatten, listed
from clipmill.tasks.ingest.records import plain_label

PATTERN_GROUPS = ("label", "group", "split")
ROLES = (
    *("clip_id", "video", "url", "path", "start", "end", "duration", "window", "fps"),
    *("label", "labels", "caption", "split", "group"),
)
MAX_CLASSES = 2000


def _descriptions(value: object) -> dict[str, object]:
    """Give each class a list of descriptions. In a list of classes, each name describes itself."""
    if isinstance(value, dict):  # A name with a dot in it has been read as nested tables.
        pairs = [(name, listed(texts)) for name, texts in flatten(value).items()]
    else:
        pairs = [(str(name), [str(name)]) for name in value] if isinstance(value, list) else []
    if not 2 <= len(pairs) <= MAX_CLASSES:
        raise ValueError(f'give from 2 to {MAX_CLASSES:,} classes, as in ["cat", "dog"]')
    seen = set()
    for name, texts in pairs:
        if not (isinstance(texts, list) and texts and all(str(t).strip() for t in [name, *texts])):
            raise ValueError("each class needs a name, and its description must be text")
        if plain_label(name) in seen:
            raise ValueError(f"the class {name!r} is named twice")
        seen.add(plain_label(name))
    return {name.strip(): texts for name, texts in pairs}


class Pretrain(Section):
    captions: UserPath
    images: UserPath


class DataSettings(Section):
    section = "data"

    clips: Annotated[list[UserPath], BeforeValidator(listed), Field(min_length=1)]
    """Clip lists: tables, the annotation files of published datasets, or folders of videos."""
    unlabelled: Annotated[list[UserPath], BeforeValidator(listed)] = []  # noqa: RUF012
    """Folders or lists of clips to predict for. They take no part in training or scores."""
    background: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)] | None = None
    """A class for the time between a video's timed clips, if the lists name all its events."""
    classes: Annotated[dict[str, list[str]], BeforeValidator(_descriptions)] | None = None
    """For the zero-shot model: a list of class names, or a table of a description by name."""
    captions: UserPath | None = None
    """A table of clip_id and caption."""
    videos: UserPath | None = None
    """A folder of files named by clip_id, which are used whole, or by video, which are cut."""
    split: Literal["given", "by-source"] | UserPath = Field("given", union_mode="left_to_right")
    """Either "given" (the list's own split, if any), "by-source", or a CSV of clip_id,split."""
    pretrain: Pretrain | None = None
    """Images that captioners learn from first: { captions = "coco.json", images = "folder" }."""
    columns: dict[str, str | PositiveInt] = Field(default_factory=dict)
    """Which column of the lists has which role, as in columns.label = "verb"."""
    fps: PositiveFloat | None = None
    """The frame rate of lists that give times as frame numbers."""
    pattern: str | None = None
    """A regular expression over a clip's path, with named groups such as label and group."""
    corrections: UserPath | None = None
    """A table of fixes that apply on top of the lists."""
    limit: PositiveInt | None = None
    """Use only a stable sample of this many clips."""

    @property
    def lists(self) -> list[Path]:
        return [*self.clips, *self.unlabelled]

    @field_validator("columns")
    @classmethod
    def _check_roles(cls, columns: dict[str, str | int]) -> dict[str, str | int]:
        if unknown := sorted(columns.keys() - set(ROLES)):
            raise ValueError(f"there is no role {unknown[0]}. Choose from {', '.join(ROLES)}")
        return columns

    @field_validator("pattern")
    @classmethod
    def _check_pattern(cls, pattern: str | None) -> str | None:
        try:
            named = re.compile(pattern).groupindex if pattern else PATTERN_GROUPS
        except re.PatternError as error:
            raise ValueError(f"it is not a regular expression: {error}") from None
        if not any(name in named for name in PATTERN_GROUPS):
            raise ValueError("it needs a group named label, group or split, as in (?P<label>.+)_")
        return pattern
