"""Finding the folders that hold a video's frames, among those that hold unrelated pictures."""

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from clipmill.engine.stage import import_lock
from clipmill.media.frame_files import IMAGE_SUFFIXES, numbered_series
from clipmill.tasks.ingest.folders import list_media, suffix, without_media_suffix
from clipmill.tasks.ingest.records import SPLIT_NAMES, stable_hash

JUDGED_FOLDERS = 24
MIN_VOTERS = 8  # Fewer folders in a label's place are each judged alone.
_NAMED_AS_FRAME = re.compile(r"(?<![a-z])frames?[ _.-]?\d+\.", re.IGNORECASE)
_MMACTION2_FRAME = re.compile(r"img_\d{5}\.jpg")


def list_clips(root: Path) -> tuple[list[str], set[str]]:
    """Return the paths of the clips below `root`, and those of them that are folders of frames."""
    paths = list_media(root)
    series = _numbered_folders(paths)
    folders, doubtful = set(), defaultdict(list)
    for folder, (first, *_) in series.items():
        depth = sum(part.lower() not in SPLIT_NAMES for part in folder.split("/"))
        if _NAMED_AS_FRAME.search(first) or (depth > 1 and _MMACTION2_FRAME.fullmatch(first)):
            folders.add(folder)
        else:
            doubtful[depth].append(folder)
    for depth, alike in doubtful.items():
        folders.update(_judge(root, {folder: series[folder] for folder in alike}, depth > 1))
    return sorted([*folders, *_outside(folders, paths)]), folders


def list_named(root: Path, names: Iterable[str]) -> list[str]:
    """Return the paths among which to look for these names: folders, if that is what they name."""
    paths = list_media(root)
    if not (series := _numbered_folders(paths)):
        return paths
    wanted = {_stem(name) for name in names}
    pictures = sum(_stem(name) in wanted for name in {n for held in series.values() for n in held})
    if sum(_stem(folder) in wanted for folder in series) < max(pictures, 1):
        return paths
    return sorted([*series, *_outside(series, paths)])


def _stem(path: str) -> str:
    return without_media_suffix(path.rpartition("/")[2])


def _numbered_folders(paths: Iterable[str]) -> dict[str, list[str]]:
    """Return the names in each folder that holds only a numbered series. The root is `.`."""
    names = defaultdict(list)
    for path in paths:
        folder, _, name = path.rpartition("/")
        names[folder or "."].append(name)
    parents = {str(parent) for folder in names for parent in Path(folder).parents}
    return {
        folder: series
        for folder, held in names.items()
        if folder not in parents
        and all(suffix(name) in IMAGE_SUFFIXES for name in held)
        and (series := numbered_series(held))
    }


def _outside(folders: Iterable[str], paths: list[str]) -> list[str]:
    """Leave out the files of these folders."""
    skipped = set(folders)
    return [path for path in paths if (path.rpartition("/")[0] or ".") not in skipped]


def _judge(root: Path, series: dict[str, list[str]], below_labels: bool) -> list[str]:
    """Look at the pictures. Folders at one depth are usually of one kind, so a sample may vote."""
    with import_lock:
        from clipmill.media.continuity import are_frames

    def holds_frames(folder: str) -> bool:
        return are_frames([root / folder / name for name in series[folder]], expected=below_labels)

    ranked = sorted(series, key=lambda folder: stable_hash("frames", folder))
    voters, others = ranked[:JUDGED_FOLDERS], ranked[JUDGED_FOLDERS:]
    found = list(filter(holds_frames, voters))
    share = len(found) / len(voters)
    if below_labels and share >= 1 / 2:
        return ranked
    if len(voters) >= MIN_VOTERS and not 1 / 4 < share < 2 / 3:
        return ranked if share >= 2 / 3 else []
    return [*found, *filter(holds_frames, others)]
