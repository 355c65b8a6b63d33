"""The output of the captions stage."""

from clipmill.engine.output import JobOutput
from clipmill.tasks.captions.settings import CaptionSettings


class CaptionsOutput(JobOutput):
    """It has the tables `captions` and `spelling`."""

    settings: CaptionSettings
