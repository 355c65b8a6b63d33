"""Which files in a folder are a video's frames, in which order. It loads no large library."""

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

IMAGE_SUFFIXES = frozenset(
    {".avif", ".bmp", ".jfif", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"}
)
_NUMBER = re.compile(r"([0-9]+)")
_OPTICAL_FLOW = re.compile(r"(flow_)?[xy]_\d+\.\w+")  # as mmaction2 stores it beside the frames


def frame_files(folder: Path) -> list[Path]:
    """Return the folder's numbered pictures or, if it has no such series, all its pictures."""
    pictures = (path for path in folder.iterdir() if path.suffix.lower() in IMAGE_SUFFIXES)
    names = [path.name for path in pictures if not path.name.startswith(".")]
    return [folder / name for name in numbered_series(names) or sorted(names, key=_natural)]


def numbered_series(names: Iterable[str]) -> list[str]:
    """Return the names in natural order if they differ only in their numbers, and else none.

    Optical flow and one odd name, such as `cover.jpg`, are left out.
    """
    by_form = defaultdict(list)
    for name in names:
        if not _OPTICAL_FLOW.fullmatch(name):
            by_form[_NUMBER.sub("#", name)].append(name)
    series = max(by_form.values(), key=len, default=[])
    others = sum(map(len, by_form.values())) - len(series)
    return sorted(series, key=_natural) if others <= 1 < len(series) - others else []


def _natural(name: str) -> tuple[list[str | int], str]:
    """Put frame10 after frame9."""
    return [int(part) if i % 2 else part for i, part in enumerate(_NUMBER.split(name))], name
