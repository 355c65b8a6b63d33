"""The output of the vocabulary stage."""

from clipmill.engine.output import JobOutput
from clipmill.tasks.vocabulary.settings import VocabularySettings


class VocabularyOutput(JobOutput):
    """It has the tables `vocabulary`, with the most frequent word first, and `unknown_words`."""

    settings: VocabularySettings
