"""The `[evaluate]` settings."""

from pydantic import Field

from clipmill.tasks.section import Section


class EvaluateSettings(Section):
    beam: int = Field(3, ge=1, le=32)
    """How many captions the decoder keeps in view. 1 is greedy decoding."""
    meteor: bool = True
    """Add METEOR on the test split, where Java and the `meteor` extra are installed."""
