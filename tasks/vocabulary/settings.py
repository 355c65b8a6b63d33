"""The `[vocabulary]` settings."""

from typing import Literal

from pydantic import Field

from clipmill.engine.section import Section, UserPath

GloveName = Literal["glove.6B.50d", "glove.6B.100d", "glove.6B.200d", "glove.6B.300d"]


class VocabularySettings(Section):
    section = "vocabulary"

    vectors: GloveName | UserPath = Field("glove.6B.300d", union_mode="left_to_right")
    """A GloVe 6B name (50d, 100d, 200d or 300d; one download of 862 MB), or a file of vectors."""
