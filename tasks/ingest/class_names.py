"""Files that give the names of a dataset's class codes."""

import re
from fnmatch import fnmatch
from pathlib import Path

from clipmill.engine.user_files import decode, parse_json, read_bytes
from clipmill.engine.wording import counted, some
from clipmill.tasks.ingest.columns import CLIPS, Schema
from clipmill.tasks.ingest.companions import CLASS_FILES
from clipmill.tasks.ingest.documents import read_table
from clipmill.tasks.ingest.folders import MEDIA_SUFFIXES, suffix
from clipmill.tasks.ingest.records import Clip

_OTHER_FILES = ("classInd.txt", "*labels.json", "*classes.txt", "*class_names.txt")
_CLASSES = Schema({"code": "mid id", "name": "displayname key name"}, ("code", "name"))
_CODE_AND_NAME = re.compile(r"(c?\d+)\s+(.+)")


def is_class_file(path: Path) -> bool:
    """Tell a class list from a clip list that has a similar name."""
    names = (*CLASS_FILES, *_OTHER_FILES)
    if not (path.is_file() and any(fnmatch(path.name.lower(), name.lower()) for name in names)):
        return False
    if path.suffix == ".txt":
        cells = re.split(r"[,;|\t]", next(iter(_lines(path)), ""))
        names_file = any(suffix(word) in MEDIA_SUFFIXES for cell in cells for word in cell.split())
        return not names_file and "clip_id" not in CLIPS.match(cells)
    return not path.name.endswith("labels.json") or bool(_numbers_by_name(path))


def read_class_names(path: Path, notes: list[str]) -> dict[str, str]:
    """Return the name of each code. Lines that hold only a name are numbered from 0."""
    if path.suffix == ".txt":
        lines = _lines(path)
        coded = [(match[1], match[2]) for match in map(_CODE_AND_NAME.fullmatch, lines) if match]
        if len(coded) == len(lines):
            return dict(coded)
        return {str(number): name for number, name in enumerate(lines)}
    if path.name.endswith("labels.json"):
        return {number: name for name, number in _numbers_by_name(path).items()}
    return {row.text("code"): row.text("name") for row in read_table(path, _CLASSES, notes).rows}


def name_classes(clips: list[Clip], files: list[Path], listed: str, notes: list[str]) -> str | None:
    """Replace the clips' class codes by names. Return the name of the file that gave them."""
    codes = {code for clip in clips for code in clip.labels or [clip.label] if code}
    tables = {file: read_class_names(file, notes) for file in files}
    fitting = {file: names for file, names in tables.items() if codes & names.keys()}
    if not fitting:
        return None
    file, names = next(iter(fitting.items()))
    unknown = sorted(codes - names.keys())
    # Numbers mean something else in each class list, so only a sure match is used.
    if all(map(str.isdecimal, codes)) and (unknown or len(fitting) > 1):
        reason = f"{file.name} lacks {some(unknown)}" if unknown else "several class lists fit"
        notes.append(
            f"{listed} keeps its class numbers, since {reason}. "
            "Name the right class list in data.clips."
        )
        return None
    if unknown:
        notes.append(f"{file.name} lacks {counted(len(unknown), 'class code')}: {some(unknown)}.")
    for clip in clips:
        if clip.labels:
            clip.labels = tuple(names.get(code, code) for code in clip.labels)
        elif clip.label:
            clip.label = names.get(clip.label, clip.label)
    return file.name


def _lines(path: Path) -> list[str]:
    lines = map(str.strip, decode(path.name, read_bytes(path), []).splitlines())
    return [line for line in lines if line]


def _numbers_by_name(path: Path) -> dict[str, str]:
    text = decode(path.name, read_bytes(path), [])
    if not re.match(r'\s*\{\s*"[^"]*"\s*:\s*"?\d+"?\s*,', text):
        return {}
    return {name: str(number) for name, number in parse_json(path.name, text).items()}
