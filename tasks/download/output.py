"""The output of the download stage."""

from collections.abc import Callable

from clipmill.engine.output import ClipOutput
from clipmill.tasks.download.settings import DownloadSettings
from clipmill.tasks.download.video_file import VideoFile


class DownloadOutput(ClipOutput):
    """A row's `info` has the clip's `start` and `end`, and the `file` if the store holds it."""

    settings: DownloadSettings
    video_file: Callable[[str], VideoFile]
    """Return where the video of a finished clip is."""
    attempts: Callable[[str], int]
    """Return for how many runs a temporary failure of a listed clip holds training back."""
