"""The `[frames]` settings."""

from pydantic import Field

from clipmill.engine.section import Section


class FrameSettings(Section):
    section = "frames"

    count: int = Field(15, ge=1, le=256)
    """How many evenly spaced frames are taken from each clip."""
    size: int = Field(224, ge=32, le=1024)
    """The width and height of a stored frame, in pixels."""
