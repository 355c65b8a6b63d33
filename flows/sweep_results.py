"""The runs of a sweep, and the table and chart of their scores."""

import math
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from itertools import count, product
from pathlib import Path
from typing import Any

import pandas as pd

from clipmill.engine.errors import InputError
from clipmill.engine.published import Published
from clipmill.engine.request import Request
from clipmill.engine.section import flatten
from clipmill.engine.settings_file import parse_overrides
from clipmill.storage.atomic import link, replacing
from clipmill.storage.fingerprints import digest
from clipmill.tasks.download.settings import SECRETS
from clipmill.tasks.evaluate.headline import final_split

MAX_RUNS = 256
MAX_LINES = 10  # in a chart, which has so many colours
MAX_FILE_NAME = 150  # characters

type Combination = tuple[str, ...]
"""Each setting's value, as text."""


def parse_sweep(text: str) -> tuple[str, list[Any]]:
    """Read `KEY=V1,V2,...`, where each value is TOML or else a plain string."""
    key, _, values = (part.strip() for part in text.partition("="))
    if not (key and values):
        raise InputError(f"{text!r} is not KEY=V1,V2,..., as in frames.count=1,5,10.")
    try:
        return key, tomllib.loads(f"values = [{values}]")["values"]
    except tomllib.TOMLDecodeError:
        return key, [parse_overrides([f"value={value}"])["value"] for value in values.split(",")]


def parse_sweeps(texts: Iterable[str]) -> dict[str, list[Any]]:
    parsed = list(map(parse_sweep, texts))
    _refuse_repeats([key for key, _ in parsed])
    return dict(parsed)


def _refuse_repeats(keys: Iterable[str]) -> None:
    lowered = [key.lower() for key in keys]
    if twice := [key for key in lowered if lowered.count(key) > 1]:
        raise InputError(f"{twice[0]} is named twice. List all its values once, as KEY=V1,V2.")


def requests_for(
    workspace: Path, settings: Mapping[str, Sequence[Any]], overrides: Mapping[str, Any]
) -> dict[Combination, Request]:
    """Return a run for each combination of the values. All are checked before the first runs."""
    _refuse_repeats(settings)
    if secret := SECRETS & {key.lower() for key in settings}:
        raise InputError(f"{min(secret)} cannot be swept: it changes no score and may be secret.")
    if not (settings and all(settings.values())):
        raise InputError("A sweep needs at least one setting, and a value for each setting.")
    choices = [{str(value): value for value in values} for values in settings.values()]
    if (runs := math.prod(map(len, choices))) > MAX_RUNS:
        raise InputError(
            f"These values make {runs:,} combinations, and a sweep runs at most {MAX_RUNS}. "
            "Try fewer values, or divide them among several sweeps."
        )
    requests = {}
    for texts in product(*choices):
        chosen = {key: each[text] for key, each, text in zip(settings, choices, texts, strict=True)}
        requests[texts] = Request(workspace, ["evaluate"], flatten({**overrides, **chosen}))
    return requests


def save_scores(
    keys: Sequence[str], requests: Mapping[Combination, Request]
) -> tuple[dict[Combination, pd.DataFrame], list[Path]]:
    """Return the finished runs' scores, and the files to which they are written."""
    scores = {values: Published(run).table("metrics") for values, run in requests.items()}
    table = pd.concat(scores, names=list(keys)).reset_index(list(keys)).reset_index(drop=True)
    folder, name = next(iter(requests.values())).store.workspace / "sweeps", "+".join(keys)
    if len(name) > MAX_FILE_NAME:
        name = f"{name[:MAX_FILE_NAME]}-{digest(name)[:8]}"
    files = {
        folder / f"{name}.csv": table.to_csv(index=False).encode(),
        folder / f"{name}.svg": _chart(keys, final_split(table)),
    }
    _keep_earlier(files)
    for path, content in files.items():
        with replacing(path) as temporary:
            temporary.write_bytes(content)
    return scores, list(files)


def _chart(keys: Sequence[str], table: pd.DataFrame) -> bytes:
    """Plot against the first setting, with a line for each model and value of the others."""
    from clipmill.tasks.report import charts

    first, *others = keys
    for key in others:
        table = table.assign(model=table["model"] + f", {key}=" + table[key])
    if others:
        means = table.groupby(["metric", "model"])["value"].mean()
        places = means.groupby("metric").rank(method="first", ascending=False)
        table = table.merge(places[places <= MAX_LINES].index.to_frame(index=False))
    return charts.sweep(first, table)


def _keep_earlier(files: Mapping[Path, bytes]) -> None:
    """Give the last sweep's files a number, as in `KEY.1.csv`, unless this one repeats it."""
    table, *_ = files
    if not table.exists() or table.read_bytes() == files[table]:
        return
    numbered = ({path: path.with_stem(f"{path.stem}.{n}") for path in files} for n in count(1))
    kept = next(names for names in numbered if not any(map(Path.exists, names.values())))
    for path in filter(Path.exists, files):
        link(path, kept[path])
