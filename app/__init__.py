"""From video clips to features, trained models and scores."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from clipmill.exports import load_model
    from clipmill.workspace import OutdatedWarning, Workspace

__all__ = ["OutdatedWarning", "Workspace", "load_model"]


def __getattr__(name: str) -> object:
    # Imported on first use, so that `clipmill --help` does not wait for pandas.
    if name not in __all__:
        raise AttributeError(f"module 'clipmill' has no attribute {name!r}")
    module = "exports" if name == "load_model" else "workspace"
    return getattr(import_module(f"clipmill.{module}"), name)
