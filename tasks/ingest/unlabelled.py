"""The clips of `data.unlabelled`, which get features and predictions and nothing else."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from clipmill.tasks.ingest.folder_list import read_folder
from clipmill.tasks.ingest.folders import list_media, root_folder
from clipmill.tasks.ingest.lists import ListReader
from clipmill.tasks.ingest.locate import find_cut_clips, set_root
from clipmill.tasks.ingest.records import UNLABELLED, Clip
from clipmill.tasks.ingest.settings import DataSettings


def read_unlabelled(
    settings: DataSettings, listed: Collection[Clip], notes: list[str]
) -> list[Clip]:
    """Leave out the clips that are `listed` in `data.clips`, and give the others free ids."""
    taken = {clip.clip_id for clip in listed}
    seen = {_content(clip, settings) for clip in listed} if settings.unlabelled else set()
    found = []
    for index, path in enumerate(settings.unlabelled):
        for clip in _read(path, f"unlabelled:{index}", settings, notes):
            if (content := _content(clip, settings)) in seen:
                continue
            clip_id = clip.clip_id
            while clip_id in taken:  # Cameras name their files alike.
                clip_id = f"{path.name}/{clip_id}"
            seen.add(content)
            taken.add(clip_id)
            no_label = replace(clip, label=None, labels=(), split=UNLABELLED)
            found.append(replace(no_label, clip_id=clip_id, listed_id=clip.clip_id))
    return found


def _read(path: Path, root: str, settings: DataSettings, notes: list[str]) -> list[Clip]:
    if path.is_dir():
        clips = read_folder(path, notes) if list_media(path) else []
    else:
        clips = ListReader(settings, notes).read(path).clips
    set_root(clips, root, may_lack_files=bool(settings.videos))
    if settings.videos and (named := [clip for clip in clips if not (clip.path or clip.url)]):
        find_cut_clips(named, settings.videos, "videos")
    return clips


def _content(clip: Clip, settings: DataSettings) -> tuple[object, ...]:
    if clip.root and clip.path:
        return (root_folder(settings, clip.root) / clip.path).resolve(), clip.start, clip.end
    return clip.url or clip.clip_id, clip.start, clip.end
