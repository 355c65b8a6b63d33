"""Find the shots of a video. docs/shots.md explains the method."""

from clipmill.media.shots.detection import find_shots

__all__ = ["find_shots"]
