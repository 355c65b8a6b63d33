"""The checksums that an exported folder carries. Checking them needs no torch."""

import json
from pathlib import Path

from clipmill.engine.settings_file import FILE_NAME
from clipmill.storage.atomic import read_json
from clipmill.storage.fingerprints import digest_file

SETTINGS_FILE, CHECKSUMS_FILE = "settings.json", "checksums.json"


def is_export(folder: Path) -> bool:
    """A stray settings file must not turn an export into a workspace, whose plug-ins would run."""
    ours = any((folder / name).exists() for name in (SETTINGS_FILE, CHECKSUMS_FILE))
    return ours and not ((folder / FILE_NAME).exists() and (folder / "store").exists())


def write(folder: Path) -> None:
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    sums = {path.relative_to(folder).as_posix(): digest_file(path) for path in files}
    (folder / CHECKSUMS_FILE).write_text(json.dumps(sums, indent=2) + "\n")


def expected(folder: Path) -> dict[Path, str]:
    """Return each file with the checksum that it should have. Export format 1 had none."""
    match read_json(folder / CHECKSUMS_FILE), read_json(folder / SETTINGS_FILE):
        case dict(sums), _ if sums:
            return {folder / name: checksum for name, checksum in sums.items()}
        case None, {"format": 1}:
            return {}
    return {folder / CHECKSUMS_FILE: ""}  # which shows it as missing or damaged
