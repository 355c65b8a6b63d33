"""From video clips to features, trained models and scores."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from clipmill.workspace import OutdatedWarning, Workspace

__all__ = ["OutdatedWarning", "Workspace"]


def __getattr__(name: str) -> object:
    # Imported on first use, so that `clipmill --help` does not wait for pandas.
    if name not in __all__:
        raise AttributeError(f"module 'clipmill' has no attribute {name!r}")
    from clipmill import workspace

    return getattr(workspace, name)
