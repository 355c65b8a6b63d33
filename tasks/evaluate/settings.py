"""The `[evaluate]` settings."""

from pydantic import Field

from clipmill.engine.section import Section


class EvaluateSettings(Section):
    section = "evaluate"

    beam: int = Field(3, ge=1, le=32)
    """How many captions the search keeps in view. 1 is greedy decoding."""
    samples: int = Field(64, ge=0, le=256)
    """A caption is chosen among so many samples of each member. 0 keeps the search's own."""
    hints: bool = True
    """With a CLIP backbone, favour the words that its text encoder matches to the clip."""
    meteor: bool = True
    """Add METEOR on the test split, where Java and the `meteor` extra are installed."""
