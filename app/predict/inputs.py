"""The videos that `predict` is asked about: files, links, folders and lists."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from clipmill.engine.errors import InputError
from clipmill.engine.progress import log
from clipmill.engine.user_files import decode, read_bytes
from clipmill.media.frame_files import IMAGE_SUFFIXES, numbered_series
from clipmill.tasks.ingest.folders import list_media, suffix
from clipmill.tasks.ingest.frame_folders import list_clips
from clipmill.tasks.ingest.link_secrets import public_link, without_secrets
from clipmill.tasks.ingest.lists import ListReader
from clipmill.tasks.ingest.locate import find_cut_clips
from clipmill.tasks.ingest.names import without_thumbnails
from clipmill.tasks.ingest.records import Clip
from clipmill.tasks.ingest.settings import DataSettings

TEXT_SUFFIXES = {".txt", ".lst", ".list"}
LIST_SUFFIXES = TEXT_SUFFIXES | {".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet"}
LIST_SUFFIXES |= {".xlsx", ".xml", ".zip"}


@dataclass(frozen=True)
class Input:
    """One video, or a window of one."""

    place: str
    """A path, or a link with its secrets."""
    start: float | None = None
    end: float | None = None
    clip_id: str | None = None
    error: str | None = None
    """Why there is nothing to read."""

    def fields(self) -> dict[str, Any]:
        """Return what names it in an answer."""
        listed = {"clip_id": self.clip_id, "start": self.start, "end": self.end}
        known = {name: value for name, value in listed.items() if value is not None}
        return {"video": public_link(self.place), **known}


def find_inputs(place: str, data: DataSettings | None = None) -> list[Input]:
    """Return what one argument stands for. `data` tells how a workspace reads its own lists."""
    path = Path(place)
    try:
        if "://" in place:
            return [Input(place)]
        if place and path.is_dir():
            return _in_folder(place)
        if suffix(path.name) in LIST_SUFFIXES and path.is_file():
            return _in_plain_list(path) or _in_clip_list(path, data)
    except InputError as error:
        return [Input(place, error=without_secrets(str(error)))]
    return [Input(place, error=None if place else "the path is empty")]


def _in_folder(place: str) -> list[Input]:
    folder = Path(place)
    if not (files := list_media(folder)):
        return [Input(place, error="the folder holds no videos or pictures")]
    only_pictures = all("/" not in file and suffix(file) in IMAGE_SUFFIXES for file in files)
    if only_pictures and numbered_series(files):
        return [Input(place)]
    return [Input(str(folder / path)) for path in without_thumbnails(list_clips(folder)[0])]


def _in_plain_list(path: Path) -> list[Input]:
    """Read a path or link on each line. Return nothing if no line is one, as in a table."""
    if suffix(path.name) not in TEXT_SUFFIXES:
        return []
    lines = map(str.strip, decode(path.name, read_bytes(path), []).splitlines())
    places = [_located(line, path.parent) for line in lines if line and not line.startswith("#")]
    if not any(map(_is_place, places)):
        return []
    return [found for place in places for found in _listed(place)]


def _located(line: str, folder: Path) -> str:
    """A relative path starts from the list's folder, or else from the current one."""
    is_only_here = not (folder / line).exists() and Path(line).exists()
    return line if "://" in line or is_only_here else str(folder / line)


def _is_place(text: str) -> bool:
    return len(text.split()) == 1 if "://" in text else Path(text).exists()


def _listed(place: str) -> list[Input]:
    """A list may name folders, but not further lists."""
    return find_inputs(place) if Path(place).is_dir() else [Input(place)]


def _in_clip_list(path: Path, data: DataSettings | None) -> list[Input]:
    notes: list[str] = []
    settings = data or DataSettings(clips=[path])
    clips = ListReader(settings, notes).read(path).clips
    for note in notes:
        log.info(without_secrets(note))
    videos = settings.videos or path.parent
    if unplaced := [clip for clip in clips if not (clip.path or clip.link)]:
        find_cut_clips(unplaced, videos, "videos")
    return [_as_input(clip, path.parent, videos) for clip in clips]


def _as_input(clip: Clip, folder: Path, videos: Path) -> Input:
    if clip.path:
        places = [videos / clip.path] if clip.root else [folder / clip.path, videos / clip.path]
        place = str(next(filter(Path.exists, places), clip.link or places[0]))
    elif not (place := clip.link or ""):
        error = f"the list gives no path or link, and {videos} has no such file"
        return Input(clip.video or clip.clip_id, clip.start, clip.end, clip.clip_id, error)
    return Input(place, clip.start, clip.end, clip.clip_id)
