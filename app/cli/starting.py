"""The commands that create a workspace."""

import shlex
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from clipmill.cli import output
from clipmill.cli.options import Sets, WorkspacePath, overrides
from clipmill.cli.running import run
from clipmill.engine.errors import InputError


def init(
    workspace: WorkspacePath,
    clips: Annotated[
        list[Path],
        Option(help="A table, MSR-VTT or COCO JSON, or a folder of videos. May be repeated."),
    ],
    captions: Annotated[Path | None, Option(help="A table of clip_id and caption.")] = None,
    videos: Annotated[Path | None, Option(help="A folder of clips that are already cut.")] = None,
    preset: Annotated[
        str | None, Option(help='A named set of settings: "paper" or "best".')
    ] = None,
    sets: Sets = None,
) -> None:
    """Create a workspace: a folder with a clipmill.toml that points at your files."""
    from clipmill.engine import settings_file

    workspace = workspace.expanduser()
    if (existing := workspace / settings_file.FILE_NAME).exists():
        raise InputError(
            f"{existing} exists already. Edit its [data] section, where paths count from "
            f"{workspace}, or choose another folder."
        )
    for path in filter(None, (*clips, captions, videos)):
        if path.parts[:1] in [("http:",), ("https:",)]:  # not quoted, as it may hold a password
            raise InputError("A list cannot be a link. Download it, and name the file.")
        if not path.expanduser().exists():
            raise InputError(f"There is no file or folder {path}.")
    given: dict[str, Any] = {
        "preset": preset,
        "data.clips": list(map(str, clips)),
        "data.captions": captions and str(captions),
        "data.videos": videos and str(videos),
    }
    chosen = settings_file.from_here({k: v for k, v in given.items() if v}, workspace)
    written = settings_file.write(workspace, chosen | overrides(workspace, sets))
    name = shlex.quote(str(workspace))
    print(f"Wrote {written}. Next:")
    print(f"  clipmill plan {name}   # what will be computed, and about how long it takes")
    print(f"  clipmill run {name}")


def demo(
    workspace: Annotated[Path, Argument(metavar="[WS]", help="Where to build it.")] = Path(
        "clipmill-demo"
    ),
) -> None:
    """Draw a small synthetic dataset, and run every stage on it."""
    from clipmill.demo import served_demo

    print(
        "The demo's data is synthetic: drawn shapes, served from this machine with one dead link."
    )
    with served_demo(workspace.expanduser()):
        run(workspace)
    output.print_lines(
        "These scores are on synthetic data, and say nothing about real video.",
        f"The report is {workspace.expanduser().absolute() / 'report.html'}",
        "To start on your own clips, with a sub-folder for each label:",
        "  clipmill init my-workspace --clips my-videos/",
        "  clipmill run my-workspace",
    )
