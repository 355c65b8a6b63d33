"""The `[data]` settings."""

import re
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, PositiveInt, field_validator

from clipmill.engine.section import Section, UserPath, listed

PATTERN_GROUPS = ("label", "group", "split")


class Pretrain(Section):
    captions: UserPath
    images: UserPath


class DataSettings(Section):
    section = "data"

    clips: Annotated[list[UserPath], BeforeValidator(listed), Field(min_length=1)]
    """Clip lists: MSR-VTT or COCO JSON, tables, or folders of videos."""
    captions: UserPath | None = None
    """A table of clip_id and caption."""
    videos: UserPath | None = None
    """A folder of clips that are already cut, found by clip_id."""
    split: Literal["given", "by-source"] | UserPath = Field("given", union_mode="left_to_right")
    """Either "given" (the list's own split, if any), "by-source", or a CSV of clip_id,split."""
    pretrain: Pretrain | None = None
    """Images that captioners learn from first: { captions = "coco.json", images = "folder" }."""
    columns: dict[str, str] = Field(default_factory=dict)
    """Which column of the lists has which role, as in columns.label = "verb"."""
    pattern: str | None = None
    """A regular expression over a clip's path, with named groups such as label and group."""
    corrections: UserPath | None = None
    """A table of fixes that apply on top of the lists."""
    limit: PositiveInt | None = None
    """Use only a stable sample of this many clips."""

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
