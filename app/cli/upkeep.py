"""The commands that look after a workspace."""

from collections import Counter
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from clipmill.cli import output
from clipmill.cli.options import Json, Sets, WorkspacePath, overrides
from clipmill.engine import progress


def status(workspace: WorkspacePath, sets: Sets = None, as_json: Json = False) -> None:
    """Show each stage's coverage, failures, disk use and last run."""
    from clipmill.engine.request import Request
    from clipmill.engine.status import status as find_status

    found = find_status(Request(workspace, overrides=overrides(workspace, sets), retry="none"))
    if as_json:
        output.print_json(found)
        return
    output.print_table(
        [
            {
                "stage": name,
                "state": stage["state"],
                "done": stage["done"],
                "set aside": stage["failed"],
                "disk": output.size(stage["bytes"]),
                "last run": stage["last_run"] or "",
            }
            for name, stage in found["stages"].items()
        ]
    )
    output.print_table(found["failures"])
    output.print_lines(*found["notes"])
    if last := found["last_run"]:
        output.print_lines(
            f"The last run started at {last['started']}. Its state: {last['state']}."
        )


def verify(
    workspace: Annotated[Path, Argument(metavar="WS", help="A workspace, or an exported folder.")],
    as_json: Json = False,
) -> None:
    """Check every checkpoint, or an exported model, against its checksums, changing nothing."""
    from clipmill.engine.request import Request
    from clipmill.predict import checksums
    from clipmill.storage import upkeep

    if checksums.is_export(folder := workspace.expanduser()):
        files = list(checksums.expected(folder).items())
        advice = "Copy the folder or export the model again."
        if not files:
            progress.log.warning(
                "%s predates checksums. Export the model again to add them.", folder
            )
    else:
        files = list(upkeep.checksums(Request(workspace).store).items())
        advice = "Delete the damaged ones. The next run computes what is missing."
    problems = {str(p): what for p, what in upkeep.damage(progress.track(files, "verify", "files"))}
    if as_json:
        output.print_json({"checked": len(files), "problems": problems})
    else:
        for path, what in problems.items():
            print(f"{what}: {path}")
        print(f"Checked {len(files):,} files: {len(problems):,} missing or damaged.")
        if problems:
            print(advice)
    if problems:
        raise Exit(1)


def gc(
    workspace: WorkspacePath,
    delete: Annotated[bool, Option("--delete", "--yes", help="Delete what is listed.")] = False,
    keep_days: Annotated[float, Option(min=0, help="Keep whatever was used this recently.")] = 7,
    downloads: Annotated[
        bool, Option("--downloads", help="Include unused downloads, which may be the last copies.")
    ] = False,
    as_json: Json = False,
) -> None:
    """List the checkpoints that nothing uses any more, and delete them if told to."""
    from clipmill.engine.request import Request
    from clipmill.storage import garbage, upkeep

    request = Request(workspace)
    store, timeout = request.store, request.settings.lock_timeout_seconds
    with store.locked("clipmill gc", timeout, progress.log.warning) if delete else nullcontext():
        paths = garbage.garbage(store, keep_days, downloads=downloads)
        size = upkeep.size_of(*paths)
        if delete:
            garbage.delete(paths)
    if as_json:
        output.print_json({"deleted": delete, "bytes": size, "paths": list(map(str, paths))})
        return
    folders = Counter(path.parent.relative_to(store.workspace) for path in paths)
    output.print_table([{"in": str(folder), "unused": n} for folder, n in folders.items()])
    freed = output.size(size) or "0 bytes"
    if not paths:
        print("There is nothing to free.")
    else:
        output.print_lines(f"Freed {freed}." if delete else f"--delete would free {freed}.")
