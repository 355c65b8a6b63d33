"""The commands that create a workspace."""

import shlex
import sys
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option
from typer.core import TyperCommand

from clipmill.cli import output
from clipmill.cli.options import Sets, WorkspacePath, overrides
from clipmill.cli.running import run
from clipmill.engine.errors import InputError

if TYPE_CHECKING:
    from clipmill.engine.settings import Settings


class InitCommand(TyperCommand):
    """Lets one `--clips` take several files, as a shell's `*.txt` gives them."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        more_clips, others, option = list[int](), list[int](), ""
        for index, (before, word) in enumerate(pairwise(["", *args])):
            if word.startswith("-"):
                option = word.partition("=")[0]
            elif not before.startswith("-") or "=" in before:  # so it is no option's value
                (more_clips if option == "--clips" else others).append(index)
        if more_clips and not others:
            more_clips.pop()  # It is the workspace, in `init --clips a.csv ws`.
        words = [f"--clips={w}" if index in more_clips else w for index, w in enumerate(args)]
        return super().parse_args(ctx, words)


def init(
    workspace: WorkspacePath,
    clips: Annotated[
        list[Path],
        Option(
            metavar="PATH...",
            help="Tables, a published dataset's annotation files, or folders of videos.",
        ),
    ],
    captions: Annotated[Path | None, Option(help="A table of clip_id and caption.")] = None,
    videos: Annotated[
        Path | None, Option(help="A folder of files named by clip, or by video to cut clips from.")
    ] = None,
    preset: Annotated[
        str | None, Option(help='A named set of settings: "paper" or "best".')
    ] = None,
    sets: Sets = None,
) -> None:
    """Create a workspace: a folder with a clipmill.toml that points at your files.

    It reads the lists, and prints what it has understood.
    """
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
    chosen |= overrides(workspace, sets)
    _show_data(settings_file.check_new(workspace, chosen))
    written = settings_file.write(workspace, chosen)
    name = shlex.quote(str(workspace))
    print(f"Wrote {written}. Next:")
    print(f"  clipmill plan {name}   # what will be computed, and about how long it takes")
    print(f"  clipmill run {name}")


def _show_data(settings: Settings) -> None:
    from clipmill.cli.data_summary import print_summary
    from clipmill.tasks.ingest.columns import ColumnError
    from clipmill.tasks.ingest.dataset import load
    from clipmill.tasks.ingest.settings import DataSettings

    data = settings.of(DataSettings)
    try:
        print_summary(load(data), data)
    except ColumnError as error:
        raise InputError(f"{error} To give a setting to init, use --set KEY=VALUE.") from None
    except InputError as error:  # People also fill a folder or mend a list after `init`.
        print(f"Warning: a run will stop until this is fixed. {error}", file=sys.stderr)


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
