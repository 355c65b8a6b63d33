"""The output of the download stage."""

from clipmill.engine.output import ClipOutput
from clipmill.tasks.download.settings import DownloadSettings


class DownloadOutput(ClipOutput):
    """A row's `info` has the clip's `start` and `end`, and the `file` if the store holds it."""

    settings: DownloadSettings
