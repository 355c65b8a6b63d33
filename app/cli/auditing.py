"""The command that finds the data to fix."""

import json
from typing import TYPE_CHECKING

from typer import Exit

from clipmill.cli import output
from clipmill.cli.options import Json, Limit, Sets, WorkspacePath, overrides
from clipmill.cli.running import STILL_WAITING, update
from clipmill.tasks.progress import log

if TYPE_CHECKING:
    import pandas as pd

    from clipmill.tasks.request import Request

SHOWN = 5  # of each kind


def audit(
    workspace: WorkspacePath, limit: Limit = None, sets: Sets = None, as_json: Json = False
) -> None:
    """Find likely wrong labels, duplicates, black or frozen clips and captions that do not fit."""
    from clipmill.tasks.published import Published
    from clipmill.tasks.request import Request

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
                output.print_lines(_advice(request))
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


def _advice(request: Request) -> str:
    own = request.settings.data.corrections
    new = (
        f"{request.store.workspace / 'corrections.csv'}, under the same header, "
        'and set corrections = "corrections.csv" under [data] in clipmill.toml'
    )
    return f"Nothing has been changed. Copy the suggestions that you agree with into {own or new}."
