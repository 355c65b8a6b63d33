"""Finding the local file of each clip."""

from collections import Counter
from itertools import chain
from pathlib import Path
from urllib.parse import unquote, urlsplit

from clipmill.engine.errors import InputError
from clipmill.tasks.ingest.folders import MEDIA_SUFFIXES, suffix
from clipmill.tasks.ingest.frame_folders import list_named
from clipmill.tasks.ingest.names import Names, without_thumbnails
from clipmill.tasks.ingest.records import Clip
from clipmill.tasks.ingest.urls import source_of


def find_cut_clips(clips: list[Clip], folder: Path, root: str) -> None:
    """Point each clip at its file in `folder`, if it has one.

    A file that is named by the clip's id is used whole, and one named by its video is cut.
    """
    video_names = list(map(_video_names, clips))
    own_names = (clip.file_name or clip.clip_id for clip in clips)
    files = Names(
        without_thumbnails(list_named(folder, chain(own_names, chain.from_iterable(video_names))))
    )
    # A name such as `video.mp4` may end the links or paths of several videos.
    uses = Counter(names[-1] for names in set(video_names) if names)
    for clip, names in zip(clips, video_names, strict=True):
        if path := files.find(clip.file_name or clip.clip_id, clip.where):
            clip.root, clip.path, clip.start, clip.end = root, path, None, None
            continue
        for name in names:
            if (name == names[0] or uses.get(name, 0) < 2) and (
                path := files.find(name, clip.where)
            ):
                clip.root, clip.path = root, path
                break


def _video_names(clip: Clip) -> tuple[str, ...]:
    """Return what the file of a clip's video may be called. The last name is the shortest."""
    names = [name for name in (clip.video, clip.path) if name]
    if clip.url:
        source = source_of(clip.url)
        if "/" not in source:  # a YouTube id, which ActivityNet's files have after `v_`
            return (*names, f"v_{source}", source)
        if suffix(name := unquote(urlsplit(clip.url).path).rpartition("/")[2]) in MEDIA_SUFFIXES:
            return (*names, source, name)
    if clip.video and clip.path:
        return (*names, clip.path.rpartition("/")[2])
    is_window = clip.start is not None or clip.end is not None
    return (clip.source,) if clip.grouped and is_window and not names else tuple(names)


def set_root(clips: list[Clip], root: str, may_lack_files: bool) -> None:
    """Record that the paths of one list are relative to `root`."""
    for clip in clips:
        if not may_lack_files:
            clip.path = clip.path or clip.file_name
            if not clip.path and not clip.url:
                raise InputError(
                    f"{clip.where}: {clip.clip_id!r} has no url or path. "
                    "Give one, or set data.videos to the folder that holds the clips."
                )
        clip.root = root if clip.path else None
