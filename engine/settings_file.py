"""Reading and writing clipmill.toml, and `KEY=VALUE` overrides."""

import difflib
import re
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import tomlkit
from pydantic import BaseModel, ValidationError
from pydantic_core import to_jsonable_python

from clipmill.engine.errors import InputError
from clipmill.engine.section import Section
from clipmill.engine.settings import PRESETS, Settings, flatten
from clipmill.engine.user_files import decode, read_bytes
from clipmill.storage.atomic import replacing, rewrite
from clipmill.storage.store import Store

FILE_NAME = "clipmill.toml"
_ONE_MODEL = re.compile(r"^train\.model\.[^.]+\.")
PATH_KEYS = {
    "data.clips",
    "data.captions",
    "data.videos",
    "data.split",
    "data.pretrain.captions",
    "data.pretrain.images",
    "data.corrections",
    "download.cookies",
    "features.weights",
    "vocabulary.vectors",
}


def parse_overrides(items: Iterable[str]) -> dict[str, Any]:
    """Read `KEY=VALUE` items, where a value is TOML or else a plain string."""
    overrides = {}
    for item in items:
        key, equals, text = (part.strip() for part in item.partition("="))
        if not (key and equals):
            raise InputError(f"{item!r} is not KEY=VALUE, as in frames.count=10.")
        try:
            overrides[key] = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            overrides[key] = text
    return flatten(overrides)


def format_overrides(overrides: Mapping[str, Any]) -> list[str]:
    return [f"{key}={_toml(value)}" for key, value in overrides.items()]


def from_here(overrides: Mapping[str, Any], workspace: Path) -> dict[str, Any]:
    """Rewrite paths typed in a shell, which count from its folder, for the workspace.

    Those inside the workspace become relative, so that they move with it.
    """

    def rewrite(value: Any) -> Any:
        if isinstance(value, list):
            return [rewrite(item) for item in value]
        if not (isinstance(value, str) and Path(value).expanduser().exists()):
            return value
        path, home = Path(value).expanduser().absolute(), workspace.absolute()
        return str(path.relative_to(home) if path.is_relative_to(home) else path)

    return {key: rewrite(value) if key in PATH_KEYS else value for key, value in overrides.items()}


def load(workspace: Path, overrides: Mapping[str, Any] | None = None) -> Settings:
    path = workspace / FILE_NAME
    if not path.is_file():
        raise InputError(f"{workspace} has no {FILE_NAME}. Create one with `clipmill init`.")
    try:
        written = tomllib.loads(decode(FILE_NAME, read_bytes(path), []))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from error
    return validate(workspace, flatten(written), flatten(dict(overrides or {})))


def validate(workspace: Path, *layers: Mapping[str, Any]) -> Settings:
    """Build settings from layers of dotted keys. Later layers win, and all win over the preset."""
    flat = {key.lower(): value for layer in layers for key, value in layer.items()}
    preset = PRESETS.get(str(flat.get("preset")).lower(), {})
    # A preset's value for one model would otherwise beat the user's value for all models.
    flat = {k: v for k, v in preset.items() if _ONE_MODEL.sub("train.", k) not in flat} | flat
    try:
        return Settings.model_validate(_nest(flat), context={"base": workspace.absolute()})
    except ValidationError as error:
        raise InputError(_explain(error, flat)) from None


def _nest(flat: Mapping[str, Any]) -> dict[str, Any]:
    tables: dict[str, Any] = {"data": {}}
    for key, value in flat.items():
        *parents, name = key.split(".")
        table = tables
        for parent in parents:
            table = table.setdefault(parent, {})
            if not isinstance(table, dict):
                raise InputError(f"{parent} is a section: set its parts, as in {key}.")
        table[name] = value
    return tables


def _keys(model: type[BaseModel], prefix: str = "") -> list[str]:
    keys = []
    for name, field in model.model_fields.items():
        section = _section(field.annotation)
        keys += _keys(section, f"{prefix}{name}.") if section else [prefix + name]
    return keys


def _section(annotation: object) -> type[Section] | None:
    return annotation if isinstance(annotation, type) and issubclass(annotation, Section) else None


def _explain(error: ValidationError, flat: Mapping[str, Any]) -> str:
    """Describe the first wrong setting. Values are left out, since one may be a password."""
    problems = error.errors()
    problem = next((p for p in problems if p["type"] == "extra_forbidden"), problems[0])
    place = ".".join(map(str, problem["loc"]))
    key = next((k for k in flat if f"{k}.".startswith(f"{place}.")), None)
    key = key or next((k for k in flat if place.startswith(f"{k}.")), place)
    if problem["type"] == "extra_forbidden":
        known = _keys(Settings)
        near = [k for k in known if k.split(".")[-1] == key.split(".")[-1]]
        near = near or difflib.get_close_matches(key, known, n=1)
        return f"There is no setting {key}." + (f" Did you mean {near[0]}?" if near else "")
    return f"Setting {key}: {problem['msg'].removeprefix('Value error, ').rstrip('.')}."


def _toml(value: object) -> str:
    return str(tomlkit.item(to_jsonable_python(value)).as_string())


def write(workspace: Path, chosen: Mapping[str, Any]) -> Path:
    """Write a clipmill.toml that sets the chosen values and shows the others as comments."""
    chosen = {key.lower(): value for key, value in chosen.items()}
    settings = validate(workspace, chosen)
    Store(workspace).check_vacant()
    lines = ["# Every run reads this file afresh. Relative paths count from its folder.", ""]

    def describe(section: BaseModel, prefix: str) -> None:
        left = {k.removeprefix(prefix): v for k, v in chosen.items() if k.startswith(prefix)}
        for name, field in type(section).model_fields.items():
            value = getattr(section, name)
            if _section(field.annotation):
                lines.extend(["", f"[{name}]"])
                describe(value, f"{name}.")
                continue
            lines.append(f"## {field.description}")
            if name in left:
                lines.append(f"{name} = {_toml(left.pop(name))}")
            else:
                plain = value is not None and not isinstance(value, BaseModel | dict)
                lines.append(f"# {name} = {_toml(value) if plain else ''}".rstrip())
        if prefix:
            lines.extend(f"{key} = {_toml(value)}" for key, value in left.items())

    describe(settings, "")
    with replacing(workspace / FILE_NAME) as temporary:
        temporary.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return workspace / FILE_NAME


def set_data_file(workspace: Path, name: str, value: str) -> None:
    """Change one setting under `[data]`, and leave the rest of the file as it was written."""
    path = workspace / FILE_NAME
    document = tomlkit.parse(decode(FILE_NAME, read_bytes(path), []))
    data: Any = next(table for key, table in document.items() if key.lower() == "data")
    data[next((key for key in data if key.lower() == name), name)] = value
    rewrite(path, document.as_string().encode())
