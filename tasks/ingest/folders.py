"""Which media files a folder holds. `plan` imports this, so it loads no large library."""

import os
from collections.abc import Iterator
from pathlib import Path

from clipmill.engine.errors import InputError
from clipmill.media.frame_files import IMAGE_SUFFIXES
from clipmill.tasks.ingest.settings import DataSettings

VIDEO_SUFFIXES = frozenset(
    {".3g2", ".3gp", ".asf", ".avi", ".dv", ".f4v", ".flv", ".gif", ".m2ts", ".m2v", ".m4v", ".mkv"}
    | {".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".mxf", ".ogv", ".qt", ".ts", ".vob", ".webm"}
    | {".wmv", ".y4m"}
)
MEDIA_SUFFIXES = VIDEO_SUFFIXES | IMAGE_SUFFIXES


def suffix(name: str) -> str:
    """The extension in lower case, with its dot."""
    _, dot, extension = name.rpartition(".")
    return dot + extension.lower()


def without_media_suffix(name: str) -> str:
    return name.rpartition(".")[0] if suffix(name) in MEDIA_SUFFIXES else name


def list_media(folder: Path) -> list[str]:
    """The sorted relative POSIX paths of the videos and images below `folder`."""
    try:
        return sorted(_walk(folder, "", frozenset()))
    except OSError as error:
        raise InputError(f"Cannot list the folder {error.filename}: {error.strerror}.") from error


def _walk(folder: Path, prefix: str, parents: frozenset[Path]) -> Iterator[str]:
    # Datasets are often assembled from links, so follow them, but stop at a loop.
    real = folder.resolve()
    if real in parents:
        return
    with os.scandir(folder) as entries:
        visible = [entry for entry in entries if not entry.name.startswith(".")]
    for entry in visible:
        if entry.is_dir():
            yield from _walk(folder / entry.name, f"{prefix}{entry.name}/", parents | {real})
        elif suffix(entry.name) in MEDIA_SUFFIXES:
            yield prefix + entry.name


def root_folder(settings: DataSettings, root: str) -> Path:
    """Return the folder that the `path` of a clip with this `root` is relative to."""
    kind, _, number = root.partition(":")
    lists = {"clips": settings.clips, "unlabelled": settings.unlabelled}.get(kind, [])
    if number and int(number) < len(lists):
        listed = lists[int(number)]
        return listed if listed.is_dir() else listed.parent
    if kind == "videos" and settings.videos:
        return settings.videos
    if kind == "pretrain" and settings.pretrain:
        return settings.pretrain.images
    raise InputError(f"The clips table refers to data.{kind}, which has changed. Run ingest again.")
