"""All the settings of a workspace. Each stage's own section is defined beside the stage."""

from functools import cache
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, NonNegativeFloat, PositiveInt, create_model

from clipmill.engine.devices import DEVICES
from clipmill.engine.errors import InputError
from clipmill.engine.registry import Registry
from clipmill.engine.section import Name, Section, listed

Plugins = Annotated[list[str], BeforeValidator(listed)]


class Settings(Section):
    preset: Name | None = None
    """A named set of settings, under your own: "paper" (the 2017 study) or "best" (top scores)."""
    plugins: Plugins = []  # noqa: RUF012
    """Python files or modules that add stages, models and backbones."""
    device: Name = Field("auto", pattern=DEVICES)
    """Where networks run: "auto", "cpu", "cuda" or "cuda:1"."""
    workers: PositiveInt | None = None
    """How many videos are decoded at once. Without it, one for each core."""
    dask_scheduler: str | None = None
    """The address of a Dask scheduler to compute on, as in "tcp://head:8786"."""
    lock_timeout_seconds: NonNegativeFloat = 3600
    """How long a run waits for another that is using the workspace."""

    def of[S: Section](self, kind: type[S]) -> S:
        """Return a stage's section."""
        section: S = getattr(self, kind.section) if kind.section else kind()
        return section


def sections(registry: Registry) -> dict[str, type[Section]]:
    found: dict[str, type[Section]] = {}
    for kind in (node.settings for node in registry.graph.values() if node.settings.section):
        if (
            found.setdefault(kind.section, kind) is not kind
            or kind.section in Settings.model_fields
        ):
            raise InputError(f"Two stages name their settings {kind.section!r}. Rename one.")
    return found


@cache
def settings_type(registry: Registry) -> type[Settings]:
    fields: dict[str, Any] = sections(registry)
    return create_model("Settings", __base__=Settings, **fields)
