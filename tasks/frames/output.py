"""The output of the frames stage."""

from clipmill.engine.output import ClipOutput
from clipmill.tasks.frames.settings import FrameSettings


class FramesOutput(ClipOutput):
    """`read_frames` turns its rows into pixels."""

    settings: FrameSettings
