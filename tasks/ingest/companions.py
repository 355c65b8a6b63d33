"""Files that are read together with a list. `plan` imports this, so it loads no large library."""

from collections.abc import Iterable
from pathlib import Path

from clipmill.tasks.ingest.layouts import LAYOUTS

_METADATA_SUFFIXES = {".csv", ".jsonl", ".parquet"}
CLASS_FILES = sorted({name.format(label="*") for layout in LAYOUTS for name in layout.class_files})


def metadata_files(folder: Path) -> list[Path]:
    """Return the tables that describe the videos of a Hugging Face videofolder."""
    found = (file for depth in range(3) for file in folder.glob("*/" * depth + "metadata.*"))
    return sorted(
        file
        for file in found
        if file.suffix in _METADATA_SUFFIXES
        and not any(part.startswith(".") for part in file.relative_to(folder).parts)
    )


def beside(path: Path, patterns: Iterable[str]) -> list[Path]:
    found = (file for name in patterns for file in sorted(path.parent.glob(name)))
    return [file for file in found if file.is_file() and file != path]


def companions_of(path: Path) -> list[Path]:
    """Return the other files that may be read for an entry of `data.clips`."""
    return metadata_files(path) if path.is_dir() else beside(path, CLASS_FILES)
