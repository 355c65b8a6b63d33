"""A folder whose videos are described by metadata tables, as on Hugging Face."""

import posixpath
from pathlib import PurePosixPath

from clipmill.engine.wording import counted, some
from clipmill.tasks.ingest.folders import without_media_suffix
from clipmill.tasks.ingest.records import SPLIT_NAMES, Clip, Listing


def place(listing: Listing, folder: str, *, move_paths: bool) -> None:
    """Give the clips of a metadata table the split and id prefix of the folder that it is in."""
    renamed = {}
    split = next((part for part in PurePosixPath(folder).parts if part.lower() in SPLIT_NAMES), "")
    for clip in listing.clips:
        clip.split = clip.split or split
        if clip.path and clip.clip_id.startswith(without_media_suffix(clip.path)):
            renamed[clip.clip_id] = posixpath.join(folder, clip.clip_id)
            clip.clip_id = renamed[clip.clip_id]
        if clip.path and move_paths:
            clip.path = posixpath.normpath(posixpath.join(folder, clip.path))
    for caption in listing.captions:
        caption.clip_id = renamed.get(caption.clip_id, caption.clip_id)


def combine(described: dict[str, Listing], found: list[Clip], notes: list[str]) -> Listing:
    """`described` has the table of each sub-folder, and `found` a clip for each video."""
    whole = Listing()
    for folder, listing in described.items():
        place(listing, folder, move_paths=True)
        whole.clips += listing.clips
        whole.captions += listing.captions
        whole.readings += listing.readings
    files = {clip.path: clip for clip in found}
    # A single folder such as `videos` is no class.
    folders_label = len({clip.label for clip in found} - {None}) > 1 and not any(
        clip.label or clip.labels for clip in whole.clips
    )
    for clip in whole.clips:
        if file := files.get(clip.path):
            clip.split = clip.split or file.split
            if folders_label:
                clip.label = file.label
    listed = {clip.path for clip in whole.clips}
    covered = tuple(f"{folder}/" if folder else "" for folder in described)
    others = [clip for clip in found if clip.path not in listed]
    if left := [str(clip.path) for clip in others if str(clip.path).startswith(covered)]:
        notes.append(f"Left out {counted(len(left), 'file')} with no metadata: {some(left)}.")
    whole.clips += [clip for clip in others if not str(clip.path).startswith(covered)]
    return whole
