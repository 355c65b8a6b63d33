"""What every table of clipmill.toml has in common."""

from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Protocol, get_args, get_origin

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    StringConstraints,
    ValidationInfo,
    field_validator,
)

type Unkeyed[T] = T
"""Marks a setting or input that cannot change a result, such as a number of workers."""


def is_keyed(annotation: object) -> bool:
    return get_origin(annotation) is not Unkeyed


class Section(BaseModel):
    """Immutable settings. A field's docstring becomes its comment in clipmill.toml."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)

    section: ClassVar[str] = ""
    """The name of its table in clipmill.toml."""

    @classmethod
    def keyed_fields(cls) -> list[str]:
        return [name for name, field in cls.model_fields.items() if is_keyed(field.annotation)]

    def keyed_values(self) -> dict[str, Any]:
        """Return the settings that can change a result, as JSON values under dotted names."""
        values = self.model_dump(mode="json", include=set(self.keyed_fields()))
        return flatten(values, f"{self.section}.")

    @field_validator("*", mode="before")
    @classmethod
    def _any_case(cls, value: object, info: ValidationInfo) -> object:
        if not isinstance(value, str):
            return value
        choices = _choices(cls.model_fields[str(info.field_name)].annotation)
        return next((choice for choice in choices if choice.lower() == value.lower()), value)


class Sections(Protocol):
    """All the settings of a workspace."""

    def of[S: Section](self, kind: type[S]) -> S: ...


def _choices(annotation: object) -> list[str]:
    """Return the words that a type's `Literal`s allow."""
    parts = get_args(annotation)
    return (
        list(parts)
        if get_origin(annotation) is Literal
        else [c for p in parts for c in _choices(p)]
    )


def _anchor(path: Path, info: ValidationInfo) -> Path:
    base: Path = info.context["base"] if info.context else Path.cwd()
    return base / path.expanduser()


UserPath = Annotated[Path, AfterValidator(_anchor)]
"""A path as the user wrote it, made absolute from the workspace's folder."""


Name = Annotated[str, StringConstraints(to_lower=True)]


def listed(value: object) -> object:
    """Let one name stand for a list of one."""
    return [value] if isinstance(value, str) else value


def flatten(tables: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Turn nested tables into values under dotted names."""
    flat: dict[str, Any] = {}
    for name, value in tables.items():
        if isinstance(value, dict):
            flat |= flatten(value, f"{prefix}{name}.")
        else:
            flat[prefix + name] = value
    return flat
