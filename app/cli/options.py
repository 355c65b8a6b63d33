"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

WorkspacePath = Annotated[Path, Argument(metavar="WS", help="The workspace folder.")]
Stages = Annotated[
    list[str] | None, Argument(metavar="STAGE", help="Only these stages, and what they need.")
]
Sets = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="A setting, as in frames.count=10. May be repeated."),
]
Force = Annotated[bool, Option("--force", help="Recompute the named stages.")]
RetryFailed = Annotated[bool, Option("--retry-failed", help="Try permanently failed clips again.")]
Limit = Annotated[int | None, Option(min=1, help="Make a trial on a stable sample of N clips.")]
Json = Annotated[bool, Option("--json", help="Print one JSON value.")]


def overrides(workspace: Path, sets: list[str] | None, limit: int | None = None) -> dict[str, Any]:
    from clipmill.engine.settings_file import from_here, parse_overrides

    return from_here(parse_overrides(sets or ()), workspace) | (
        {"data.limit": limit} if limit else {}
    )
