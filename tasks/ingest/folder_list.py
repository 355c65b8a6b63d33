"""A folder of videos as the clip list."""

from pathlib import Path

from clipmill.engine.errors import InputError
from clipmill.engine.wording import counted, some
from clipmill.tasks.ingest.folders import without_media_suffix
from clipmill.tasks.ingest.frame_folders import list_clips
from clipmill.tasks.ingest.names import without_thumbnails
from clipmill.tasks.ingest.records import SPLIT_NAMES, Clip


def read_folder(folder: Path, notes: list[str]) -> list[Clip]:
    found, frame_folders = list_clips(folder)
    paths = without_thumbnails(found)
    if not paths:
        raise InputError(f"The folder {folder} holds no videos or images.")
    if skipped := len(found) - len(paths):
        notes.append(f"Skipped {counted(skipped, 'image')} with the name of a video beside it.")
    if frames := [path for path in paths if path in frame_folders]:
        notes.append(
            f"Read {counted(len(frames), 'folder')} of frames as one clip each: {some(frames)}. "
            "If the pictures are unrelated, list them in a table."
        )
    if frames == ["."]:
        return [Clip(folder.resolve().name, folder.resolve().name, ".", path=".")]
    top_folders = {path.partition("/")[0] for path in paths if "/" in path}
    split_folders = {top for top in top_folders if top.lower() in SPLIT_NAMES}
    # One such folder among others is a class: think of `car`, `plane` and `train`.
    if len(split_folders) == 1 and len(top_folders) > 1:
        notes.append(f"The folder {split_folders.pop()!r} is read as a label, not as a split.")
    clips = []
    for path in paths:
        if path != path.encode(errors="replace").decode():
            raise InputError(f"The file name {path!r} in {folder} is not UTF-8. Rename the file.")
        *parents, name = path.split("/")
        split = parents.pop(0) if parents and parents[0] in split_folders else ""
        label = parents.pop(0) if parents else None
        source = "/".join([*parents, name])
        clip_id = path if path in frame_folders else without_media_suffix(path)
        clips.append(Clip(clip_id, source, path, label, split, path=path))
    return clips
