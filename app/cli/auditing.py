"""The commands that find the data to fix, and take the fixes on."""

import json
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit

from clipmill.cli import output
from clipmill.cli.options import Json, Limit, Sets, WorkspacePath, overrides
from clipmill.cli.running import STILL_WAITING, update
from clipmill.engine.progress import log

if TYPE_CHECKING:
    import pandas as pd

SHOWN = 5  # of each kind


def audit(
    workspace: WorkspacePath, limit: Limit = None, sets: Sets = None, as_json: Json = False
) -> None:
    """Find likely wrong labels, duplicates, black or frozen clips and captions that do not fit."""
    from clipmill.engine.published import Published
    from clipmill.engine.request import Request

    request = Request(workspace, ["audit"], overrides(workspace, sets, limit))
    summary = update(request, stages=["audit"])
    if "audit" in summary.stages:
        table = Published(request).table("audit")
        if as_json:
            found = json.loads(table.to_json(orient="records"))
            output.print_json({"findings": found, "files": summary.files, "notes": summary.notes})
        else:
            _show(table)
            output.print_lines(*summary.notes)
            output.print_lines(*(f"Wrote {file}" for file in summary.files))
            if table["action"].notna().any():
                output.print_lines(_advice(workspace, summary.files))
    if summary.waiting:
        log.warning(summary.waiting_note())
        raise Exit(STILL_WAITING)


def _show(table: pd.DataFrame) -> None:
    from clipmill.tasks.audit.findings import SCOPE, TITLES

    for kind, rows in table.groupby("kind", sort=False):
        suggested = rows["action"].count()
        output.print_lines(f"{TITLES[str(kind)]}: {len(rows):,}, with a fix for {suggested:,}")
        for row in rows.head(SHOWN).itertuples():
            print(f"  {row.clip_id} ({row.split}): {row.reason}")
        if len(rows) > SHOWN:
            print(f"  and {len(rows) - SHOWN:,} more")
    output.print_lines(SCOPE if len(table) else f"The audit found nothing. {SCOPE}")


def _advice(workspace: Path, written: list[str]) -> str:
    from clipmill.tasks.audit.output import SUGGESTIONS

    file = next(Path(path) for path in written if path.endswith(SUGGESTIONS))
    of_trial = [] if file.parent == workspace.expanduser().absolute() else [str(file)]
    return (
        f"Nothing has been changed. Delete the rows of {file.name} that you disagree with, then:\n"
        f"  {shlex.join(['clipmill', 'accept', str(workspace), *of_trial])}"
    )


def accept(
    workspace: WorkspacePath,
    file: Annotated[
        Path | None, Argument(help="The rows to accept. Default: the workspace's suggestions.csv.")
    ] = None,
) -> None:
    """Add the audit's suggestions to the corrections file, keeping the earlier fixes."""
    from clipmill.engine.wording import counted
    from clipmill.tasks.audit import accepting

    done = accepting.accept(workspace.expanduser().absolute(), file.expanduser() if file else None)
    known = f" It had {done.known:,} of them already." if done.known else ""
    print(f"Added {counted(done.added, 'correction')} to {done.file}.{known}")
    if done.replaces:
        print(f"It also holds the rows of {done.replaces}, which is no longer read.")
    print(f"Next:\n  {shlex.join(['clipmill', 'run', str(workspace)])}")
