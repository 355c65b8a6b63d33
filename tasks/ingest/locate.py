"""Finding the local file of each clip."""

from pathlib import Path

from clipmill.engine.errors import InputError
from clipmill.tasks.ingest.frame_folders import list_named
from clipmill.tasks.ingest.names import Names, without_thumbnails
from clipmill.tasks.ingest.records import Clip


def find_cut_clips(clips: list[Clip], folder: Path, root: str) -> None:
    """Point each clip at its file in `folder`, if it has one. That file is used whole."""
    names = (clip.file_name or clip.clip_id for clip in clips)
    files = Names(without_thumbnails(list_named(folder, names)))
    for clip in clips:
        if path := files.find(clip.file_name or clip.clip_id, clip.where):
            clip.root, clip.path, clip.start, clip.end = root, path, None, None


def set_root(clips: list[Clip], root: str, has_videos: bool) -> None:
    """Record that the paths of one list are relative to `root`."""
    for clip in clips:
        if not has_videos:
            clip.path = clip.path or clip.file_name
            if not clip.path and not clip.url:
                raise InputError(
                    f"{clip.where}: {clip.clip_id!r} has no url or path. "
                    "Give one, or set data.videos to the folder that holds the clips."
                )
        clip.root = root if clip.path else None
