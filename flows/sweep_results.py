"""Comparing runs that differ in one setting."""

import tomllib
from collections.abc import Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import Any

import pandas as pd

from clipmill.engine.errors import InputError
from clipmill.engine.published import Published
from clipmill.engine.request import Request
from clipmill.engine.settings_file import parse_overrides
from clipmill.storage.atomic import link, replacing
from clipmill.tasks.evaluate.headline import final_split


def parse_sweep(text: str) -> tuple[str, list[Any]]:
    """Read `KEY=V1,V2,...`, where each value is TOML or else a plain string."""
    key, _, values = (part.strip() for part in text.partition("="))
    if not (key and values):
        raise InputError(f"{text!r} is not KEY=V1,V2,..., as in frames.count=1,5,10.")
    try:
        return key, tomllib.loads(f"values = [{values}]")["values"]
    except tomllib.TOMLDecodeError:
        return key, [parse_overrides([f"value={value}"])["value"] for value in values.split(",")]


def requests_for(
    workspace: Path, key: str, values: Sequence[Any], overrides: Mapping[str, Any]
) -> dict[str, Request]:
    """Return the runs by their value as text. Every value is checked before the first run."""
    return {
        str(value): Request(workspace, ["evaluate"], {**overrides, key: value}) for value in values
    }


def compare(key: str, requests: Mapping[str, Request]) -> tuple[pd.DataFrame, list[Path]]:
    """Gather the finished runs' scores, each under its value of the setting, and save them."""
    from clipmill.tasks.report import charts

    tables = [Published(run).table("metrics").assign(**{key: v}) for v, run in requests.items()]
    table = pd.concat(tables, ignore_index=True)
    table = table[[key, *table.columns.drop(key)]]
    folder = next(iter(requests.values())).store.workspace / "sweeps"
    files = {
        folder / f"{key}.csv": table.to_csv(index=False).encode(),
        folder / f"{key}.svg": charts.sweep(key, final_split(table)),
    }
    _keep_earlier(files)
    for path, content in files.items():
        with replacing(path) as temporary:
            temporary.write_bytes(content)
    return table, list(files)


def _keep_earlier(files: Mapping[Path, bytes]) -> None:
    """Give the last sweep's files a number, as in `KEY.1.csv`, unless this one repeats it."""
    table, *_ = files
    if not table.exists() or table.read_bytes() == files[table]:
        return
    numbered = ({path: path.with_stem(f"{path.stem}.{n}") for path in files} for n in count(1))
    kept = next(names for names in numbered if not any(map(Path.exists, names.values())))
    for path in filter(Path.exists, files):
        link(path, kept[path])
