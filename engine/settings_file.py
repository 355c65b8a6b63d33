"""Reading and writing clipmill.toml, and `KEY=VALUE` overrides."""

import difflib
import tomllib
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, get_args

import tomlkit
from pydantic import BaseModel, TypeAdapter, ValidationError
from pydantic_core import to_jsonable_python

from clipmill.engine.errors import InputError
from clipmill.engine.plugins import is_file
from clipmill.engine.registry import Registry, load_registry
from clipmill.engine.section import Section, flatten
from clipmill.engine.settings import Plugins, Settings, sections, settings_type
from clipmill.engine.user_files import decode, read_bytes
from clipmill.storage.atomic import replacing, rewrite
from clipmill.storage.store import Store

FILE_NAME = "clipmill.toml"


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

    def relocate(value: Any, applies: Callable[[str], bool] = bool) -> Any:
        if isinstance(value, list):
            return [relocate(item, applies) for item in value]
        if not (isinstance(value, str) and applies(value) and Path(value).expanduser().exists()):
            return value
        path, home = Path(value).expanduser().absolute(), workspace.absolute()
        return str(path.relative_to(home) if path.is_relative_to(home) else path)

    if not overrides:
        return {}
    moved = {k: relocate(v, is_file) if k.lower() == "plugins" else v for k, v in overrides.items()}
    written = _read(workspace) if (workspace / FILE_NAME).is_file() else {}
    fields = _fields(settings_type(_registry(workspace, _lower(written | moved))))
    paths = {key for key, annotation in fields if Path in _members(annotation)}
    return {key: relocate(value) if key.lower() in paths else value for key, value in moved.items()}


def load(workspace: Path, overrides: Mapping[str, Any] | None = None) -> Settings:
    return load_with_registry(workspace, overrides)[0]


def load_with_registry(
    workspace: Path, overrides: Mapping[str, Any] | None = None
) -> tuple[Settings, Registry]:
    if not (workspace / FILE_NAME).is_file():
        raise InputError(f"{workspace} has no {FILE_NAME}. Create one with `clipmill init`.")
    return _validate(workspace, _lower(_read(workspace)) | _lower(flatten(dict(overrides or {}))))


def _read(workspace: Path) -> dict[str, Any]:
    path = workspace / FILE_NAME
    try:
        return flatten(tomllib.loads(decode(FILE_NAME, read_bytes(path), [])))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from error


def _lower(flat: Mapping[str, Any]) -> dict[str, Any]:
    return {key.lower(): value for key, value in flat.items()}


def _registry(workspace: Path, flat: Mapping[str, Any]) -> Registry:
    try:
        names = TypeAdapter(Plugins).validate_python(flat.get("plugins", []))
    except ValidationError:
        raise InputError("Setting plugins: give a list of Python files or modules.") from None
    return load_registry(names, workspace)


def _validate(workspace: Path, flat: dict[str, Any]) -> tuple[Settings, Registry]:
    registry = _registry(workspace, flat)
    flat = _preset(registry, flat) | flat
    tables: dict[str, Any] = {name: {} for name in sections(registry)} | _nest(flat)
    model, context = settings_type(registry), {"base": workspace.absolute(), "registry": registry}
    try:
        return model.model_validate(tables, context=context), registry
    except ValidationError as error:
        raise InputError(_explain(error, flat, model)) from None


def _preset(registry: Registry, flat: Mapping[str, Any]) -> dict[str, Any]:
    """Return the values of the chosen preset that the user has not set in a more general form.

    For instance, the user's `train.members` wins over a preset's `train.model.gated.members`.
    """
    if flat.get("preset") is None:
        return {}
    if (preset := registry.presets.get(str(flat["preset"]).lower())) is None:
        raise InputError(f"Setting preset: choose {' or '.join(map(repr, registry.presets))}.")
    general = {key: f"{key.split('.')[0]}.{key.split('.')[-1]}" for key in preset}
    return {key: value for key, value in preset.items() if general[key] not in flat}


def _nest(flat: Mapping[str, Any]) -> dict[str, Any]:
    tables: dict[str, Any] = {}
    for key, value in flat.items():
        *parents, name = key.split(".")
        table = tables
        for parent in parents:
            table = table.setdefault(parent, {})
            if not isinstance(table, dict):
                raise InputError(f"{parent} is a section: set its parts, as in {key}.")
        table[name] = value
    return tables


def _fields(model: type[BaseModel], prefix: str = "") -> Iterator[tuple[str, object]]:
    """Yield the dotted name and the type of every setting."""
    for name, field in model.model_fields.items():
        if not _section(field.annotation):
            yield prefix + name, field.annotation
        for section in filter(None, map(_section, _members(field.annotation))):
            yield from _fields(section, f"{prefix}{name}.")


def _members(annotation: object) -> list[object]:
    """Return a type with all the types in it, such as those of a union or a list."""
    return [annotation, *(member for part in get_args(annotation) for member in _members(part))]


def _section(annotation: object) -> type[Section] | None:
    return annotation if isinstance(annotation, type) and issubclass(annotation, Section) else None


def _explain(error: ValidationError, flat: Mapping[str, Any], model: type[Settings]) -> str:
    """Describe the first wrong setting. Values are left out, since one may be a password."""
    problems = error.errors()
    problem = next((p for p in problems if p["type"] == "extra_forbidden"), problems[0])
    place = ".".join(map(str, problem["loc"]))
    key = next((k for k in flat if f"{k}.".startswith(f"{place}.")), None)
    key = key or next((k for k in flat if place.startswith(f"{k}.")), place)
    if problem["type"] == "extra_forbidden":
        known = [name for name, _ in _fields(model)]
        near = [k for k in known if k.split(".")[-1] == key.split(".")[-1]]
        near = near or difflib.get_close_matches(key, known, n=1)
        return f"There is no setting {key}." + (f" Did you mean {near[0]}?" if near else "")
    return f"Setting {key}: {problem['msg'].removeprefix('Value error, ').rstrip('.')}."


def _toml(value: object) -> str:
    return str(tomlkit.item(to_jsonable_python(value)).as_string())


def check_new(workspace: Path, chosen: Mapping[str, Any]) -> Settings:
    """Return the settings that `write` would give a new workspace, or refuse as it would."""
    settings, _ = _validate(workspace, _lower(chosen))
    Store(workspace).check_vacant()
    return settings


def write(workspace: Path, chosen: Mapping[str, Any]) -> Path:
    """Write a clipmill.toml that sets the chosen values and shows the others as comments."""
    chosen, settings = _lower(chosen), check_new(workspace, chosen)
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
            for key, value in left.items():  # Such a key may need quotes, as a class's name does.
                lines.append(f"{tomlkit.key(key.split('.')).as_string()} = {_toml(value)}")

    describe(settings, "")
    with replacing(workspace / FILE_NAME) as temporary:
        temporary.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return workspace / FILE_NAME


def set_value(workspace: Path, section: str, name: str, value: str) -> None:
    """Change one setting, and leave the rest of the file as it was written."""
    path = workspace / FILE_NAME
    document = tomlkit.parse(decode(FILE_NAME, read_bytes(path), []))
    table: Any = next(table for key, table in document.items() if key.lower() == section)
    table[next((key for key in table if key.lower() == name), name)] = value
    rewrite(path, document.as_string().encode())
