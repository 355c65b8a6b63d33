"""The output of the frames stage."""

from clipmill.engine.output import ClipOutput
from clipmill.tasks.frames.settings import FrameSettings


class FramesOutput(ClipOutput):
    """`read_frames` turns its rows into pixels.

    A row's `info` has the clip's `duration` in seconds, and its shade if it is `blank`.
    """

    settings: FrameSettings
