"""Inferring which videos come from one recording, so that they stay in one split."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cache

from clipmill.engine.wording import counted
from clipmill.tasks.ingest.clip_names import (
    names_a_collection,
    numbered_piece,
    recording_in,
    window_in,
)
from clipmill.tasks.ingest.folders import without_media_suffix
from clipmill.tasks.ingest.records import SPLIT_NAMES, Clip

LARGE_FOLDER_VIDEOS = 10
"""From this size on, a folder that holds half of its list is the dataset, and not a recording."""
CLASS_FOLDER_SHARE = 0.9
"""If this share of the videos lie in their label's main folder, those folders stand for labels."""
_PUNCTUATION = re.compile(r"[\W_]+")


@dataclass(slots=True)
class _Video:
    file: str
    label: str | None  # of its first clip
    name: str  # its path without the folders of labels and splits
    folders: tuple[str, ...]  # which may be its recording, outermost first
    in_label_folder: bool
    prefix: str = ""  # the `match` of `match_part2`, which counts as its innermost folder
    is_cut: bool = False  # whether its name says that it is a part of that folder
    window: tuple[str, float, float] | None = None  # what its name may mean
    recording: str | None = None
    shown_by: str = ""
    source: str = ""


def infer_recordings(lists: list[list[Clip]], notes: list[str]) -> None:
    """Set the `source` and `split_key` of each clip whose list has not given its group."""
    by_list = [_videos(clips) for clips in lists]
    for videos in by_list:
        _find_recording_folders(list(videos.values()))
        _find_named_windows(videos.values())
        _find_labels_of_parts(videos.values())
    everything = [video for videos in by_list for video in videos.values()]
    namesakes = _namesakes(everything)
    for video in everything:
        key = video.recording or video.name
        video.source = _own_source(video) if key in namesakes else key
    notes += _describe(everything)
    for clips, videos in zip(lists, by_list, strict=True):
        for clip in clips if videos else ():
            if not clip.grouped and (found := videos.get(_file_of(clip))):
                clip.source, clip.split_key = found.source, found.recording or found.name


def _own_source(video: _Video) -> str:
    """Return the path of its recording's folder, or else of the file."""
    before, folder, _ = f"/{video.file}".partition(f"/{video.recording}/")
    return (before + folder).strip("/") if folder else video.file


def _file_of(clip: Clip) -> str:
    """A folder list leaves the folders of the label and the split out of `source`."""
    return clip.path if clip.path and clip.path.endswith(clip.source) else clip.source


def _videos(clips: list[Clip]) -> dict[str, _Video]:
    labels = {clip.label for clip in clips}.union(*(clip.labels for clip in clips if clip.labels))
    # A folder with a number for a name is as likely to be a recording as a class.
    names = {_plain(label) for label in labels if label and not label.isdigit()} - {""}
    skipped = names | SPLIT_NAMES.keys()

    @cache
    def read_folders(path: str) -> tuple[str, tuple[str, ...], bool]:
        folders = path.split("/")[:-1]
        kept = [folder for folder in folders if _plain(folder) not in skipped]
        has_label = any(_plain(folder) in names for folder in folders)
        return "/".join([*kept, ""]), tuple(f for f in kept if not names_a_collection(f)), has_label

    videos: dict[str, _Video] = {}
    for clip in clips:
        is_youtube = clip.url and "/" not in clip.source
        if clip.grouped or is_youtube or (file := _file_of(clip)) in videos:
            continue
        name = clip.source.rpartition("/")[2]
        parent, stem = clip.source.removesuffix(name), without_media_suffix(name)
        # The folders of a link are the server's business.
        parent, folders, has_label = (parent, (), False) if clip.url else read_folders(parent)
        video = videos[file] = _Video(
            file, clip.label, parent + name, folders, has_label or file != clip.source
        )
        if recording := recording_in(stem):
            video.recording, video.shown_by = recording, "names"
        elif piece := numbered_piece(stem):
            prefix, video.is_cut = piece
            if not names_a_collection(prefix) and _plain(prefix) not in skipped:
                video.prefix, video.folders = prefix, (*folders, prefix)
            elif clip.url and video.is_cut and not names_a_collection(parent.split("/")[-2]):
                video.folders = (parent.rstrip("/"),) if parent.count("/") > 1 else ()
        elif window := window_in(stem):
            is_general = names_a_collection(window[0]) or _plain(window[0]) in skipped
            video.window = None if is_general else window
    return videos


def _plain(name: str) -> str:
    return _PUNCTUATION.sub("", name.casefold())


def _find_recording_folders(videos: list[_Video]) -> None:
    """Take the outermost folder of each video that stands for neither a class nor the dataset."""
    large = min(max(len(videos) / 2, LARGE_FOLDER_VIDEOS), len(videos))
    labelled = sum(1 for video in videos if video.label)
    videos, depth = [video for video in videos if video.folders], 0
    while not all(video.recording for video in videos):
        sizes = Counter(video.folders[depth] for video in videos)
        whole = {folder for folder, size in sizes.items() if size >= large}
        classes = _class_folders(videos, depth, labelled)
        deeper = []
        for video in videos:
            folder, is_last = video.folders[depth], depth + 1 == len(video.folders)
            if (is_last and video.is_cut) or (folder not in whole and folder not in classes):
                if not video.recording:
                    video.recording = folder
                    video.shown_by = "names" if folder == video.prefix else "folders"
                continue
            if folder in classes:
                video.name = f"/{video.name}".replace(f"/{folder}/", "/", 1)[1:]
            if not is_last:
                deeper.append(video)
        videos, depth = deeper, depth + 1


def _find_named_windows(videos: Collection[_Video]) -> None:
    named = [(video, video.window) for video in videos if video.window and not video.recording]
    windows = defaultdict(set)
    for _, (name, start, end) in named:
        windows[name].add((start, end))
    recordings = {name for name, pairs in windows.items() if _are_times(pairs)}
    for video, (name, *_) in named:
        if name in recordings:
            video.recording, video.shown_by = name, "names"


def _are_times(pairs: set[tuple[float, float]]) -> bool:
    """Times rise and never repeat, unlike the numbers of a subject and a take."""
    starts, ends = map(set, zip(*pairs, strict=True))
    return len(starts) == len(ends) == len(pairs) and all(start < end for start, end in pairs)


def _find_labels_of_parts(videos: Collection[_Video]) -> None:
    """A label's folder that holds only a few parts, as in `recA/part1.mp4`, is their recording."""
    parts = [v for v in videos if v.is_cut and v.in_label_folder and not v.recording]
    sizes = Counter(video.label for video in parts)
    totals = Counter(video.label for video in videos) if parts else sizes
    for video in parts:
        if totals[video.label] == sizes[video.label] < LARGE_FOLDER_VIDEOS:
            video.recording, video.shown_by = video.label, "names"


def _class_folders(videos: list[_Video], depth: int, labelled: int) -> set[str]:
    """Find folders that match the labels under other names, as when the labels are numbers."""
    counts = Counter(
        (v.label, v.folders[depth]) for v in videos if v.label and not v.in_label_folder
    )
    main = {label: (folder, size) for (label, folder), size in reversed(counts.most_common())}
    folders = {folder for folder, _ in main.values()}
    inside = sum(size for _, size in main.values())
    return folders if len(folders) > 1 and inside >= CLASS_FOLDER_SHARE * labelled else set()


def _namesakes(videos: list[_Video]) -> set[str]:
    """Find the keys whose files share nothing but a name, as `cats/1.mp4` and `dogs/1.mp4` do.

    Folders that are numbered anew in each class, as `cats/1/` and `dogs/1/` are, count too.
    """
    first: dict[str, _Video] = {}
    repeated, varied = set[str](), set[str]()
    for video in videos:
        other = first.setdefault(key := video.recording or video.name, video)
        if other.file != video.file:
            same = other.name == video.name and video.shown_by != "names"
            (repeated if same else varied).add(key)
    numbered = {(v.name, v.file, v.recording) for v in videos if (v.recording or "").isdigit()}
    uses = Counter((name, key) for name, _, key in numbered)
    return (repeated - varied) | {key for (_, key), count in uses.items() if key and count > 1}


def _describe(videos: list[_Video]) -> Iterator[str]:
    for evidence in ("names", "folders"):
        files = {video.file: video.source for video in videos if video.shown_by == evidence}
        if shared := {name: size for name, size in Counter(files.values()).items() if size > 1}:
            name = next(iter(shared))
            one, other, *_ = (file for file, source in files.items() if source == name)
            yield (
                f"Their {evidence} show that {counted(sum(shared.values()), 'video')} come from "
                f"{counted(len(shared), 'recording')}: {one} and {other} are both from {name!r}, "
                "for one. Automatic splits keep each recording together. A group column or "
                "data.pattern overrules this."
            )
