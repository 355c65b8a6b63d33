"""The `[captions]` settings."""

from clipmill.engine.section import Section


class CaptionSettings(Section):
    section = "captions"

    spell: bool = True
    """Mend misspelt words. Scores always compare with the captions as they were written."""
