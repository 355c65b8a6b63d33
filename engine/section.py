"""What every table of clipmill.toml has in common."""

from pathlib import Path
from typing import Annotated, Literal, get_args, get_origin

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    StringConstraints,
    ValidationInfo,
    field_validator,
)


class Section(BaseModel):
    """Immutable settings. A field's docstring becomes its comment in clipmill.toml."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)

    @field_validator("*", mode="before")
    @classmethod
    def _any_case(cls, value: object, info: ValidationInfo) -> object:
        if not isinstance(value, str):
            return value
        choices = _choices(cls.model_fields[str(info.field_name)].annotation)
        return next((choice for choice in choices if choice.lower() == value.lower()), value)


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
