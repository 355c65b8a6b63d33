"""The `[segment]` settings."""

from typing import Literal, Self

from pydantic import Field, model_validator

from clipmill.engine.section import Section
from clipmill.media.limits import MAX_CLIP_SECONDS


class SegmentSettings(Section):
    section = "segment"

    by: Literal["none", "windows", "shots"] = "none"
    """How each video is cut into clips: "none", "windows" or "shots"."""
    seconds: float = Field(5, ge=0.1, le=MAX_CLIP_SECONDS)
    """The length of a window."""
    stride: float | None = Field(None, ge=0.1, allow_inf_nan=False)
    """The seconds from the start of one window to the next. Without it, windows touch."""
    min_seconds: float | None = Field(None, ge=0, allow_inf_nan=False)
    """Shorter pieces are left out. Without it, only a last window under a tenth of `seconds` is."""

    @model_validator(mode="after")
    def _leaves_some_windows(self) -> Self:
        if self.by == "windows" and (self.min_seconds or 0) > self.seconds:
            raise ValueError("segment.min_seconds is above segment.seconds, so no window is left")
        return self
