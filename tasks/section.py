"""What every table of clipmill.toml has in common."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationInfo


class Section(BaseModel):
    """Immutable settings. A field's docstring becomes its comment in clipmill.toml."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)


def _anchor(path: Path, info: ValidationInfo) -> Path:
    base: Path = info.context["base"] if info.context else Path.cwd()
    return base / path.expanduser()


UserPath = Annotated[Path, AfterValidator(_anchor)]
"""A path as the user wrote it, made absolute from the workspace's folder."""


def listed(value: object) -> object:
    """Let one name stand for a list of one."""
    return [value] if isinstance(value, str) else value
