"""The command that finds clips."""

from typing import Annotated

from typer import Argument, Option

from clipmill.cli import output
from clipmill.cli.options import Json, Sets, WorkspacePath, overrides


def search(
    workspace: WorkspacePath,
    text: Annotated[str | None, Argument(help="What the clips should show.")] = None,
    like: Annotated[
        str | None,
        Option(metavar="CLIP_OR_FILE", help="A clip's id, a video or a picture, in place of TEXT."),
    ] = None,
    top: Annotated[int, Option(min=1, help="How many clips to list.")] = 10,
    split: Annotated[str | None, Option(help="Search only the clips of this split.")] = None,
    sets: Sets = None,
    as_json: Json = False,
) -> None:
    """Find clips by words or by an example, each with its best moment."""
    from clipmill.workspace import OutdatedWarning, Workspace

    with output.logged_warnings(OutdatedWarning):
        found = Workspace(workspace, overrides(workspace, sets)).search(text, top, split, like=like)
    if as_json:
        output.print_json(found.to_dict("records"))
    else:
        rows = zip(found["clip_id"], found["score"], found["seconds"], strict=True)
        output.print_table([{"clip": c, "score": f"{s:.3f}", "seconds": t} for c, s, t in rows])
