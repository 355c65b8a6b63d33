"""The commands that compute, or say what would be computed."""

import os
import sys
from contextlib import redirect_stdout
from dataclasses import asdict
from datetime import timedelta
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Annotated, Any

import typer

from clipmill.cli import output
from clipmill.cli.options import (
    Force,
    Json,
    Limit,
    RetryFailed,
    Sets,
    Stages,
    WorkspacePath,
    overrides,
)
from clipmill.engine.progress import log

if TYPE_CHECKING:
    from clipmill.engine.request import Request
    from clipmill.engine.scheduler import Summary

STILL_WAITING = 75  # EX_TEMPFAIL


def run(
    workspace: WorkspacePath,
    stages: Stages = None,
    force: Force = False,
    retry_failed: RetryFailed = False,
    limit: Limit = None,
    sets: Sets = None,
    as_json: Json = False,
) -> None:
    """Bring a workspace up to date, computing only what has changed."""
    from clipmill.engine.request import Request

    # A wrong setting is refused here, before Prefect takes seconds to start.
    request = Request(workspace, stages or (), overrides(workspace, sets, limit))
    _show(update(request, stages=stages, force=force, retry_failed=retry_failed), as_json)


def sweep(
    workspace: WorkspacePath,
    settings: Annotated[
        list[str], typer.Argument(metavar="KEY=V1,V2...", help="Settings, and the values to try.")
    ],
    limit: Limit = None,
    sets: Sets = None,
    as_json: Json = False,
) -> None:
    """Train and score once for each combination of the values, and compare the scores."""
    from clipmill.engine.settings_file import format_overrides, from_here
    from clipmill.flows.sweep_results import parse_sweeps, requests_for

    grid, others = from_here(parse_sweeps(settings), workspace), overrides(workspace, sets, limit)
    requests_for(workspace, grid, others)
    summary = _run_flow(
        "clipmill.flows.sweep:sweep",
        workspace=str(workspace.expanduser().absolute()),
        settings=grid,
        overrides=format_overrides(others),
    )
    _show(summary, as_json)


def update(request: Request, *, stages: list[str] | None, **options: bool) -> Summary:
    from clipmill.engine.settings_file import format_overrides

    _remind(request)
    workspace, changed = str(request.store.workspace), format_overrides(request.overrides)
    flow = "clipmill.flows.pipeline:pipeline"
    return _run_flow(flow, workspace=workspace, stages=stages, overrides=changed, **options)


def _remind(request: Request) -> None:
    from clipmill.tasks.ingest.settings import DataSettings

    path = request.store.workspace / "corrections.csv"
    if path.exists() and not request.settings.of(DataSettings).corrections:
        log.warning("%s is not used until data.corrections in clipmill.toml names it.", path)


def _run_flow(flow: str, **parameters: Any) -> Summary:
    # Prefect's lines about every task's state would bury the progress bar.
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    from clipmill.flows.local import run_flow

    with redirect_stdout(sys.stderr):
        return run_flow(resolve_name(flow), **parameters)


def _show(summary: Summary, as_json: bool) -> None:
    from clipmill.engine.history import RunSummary

    with redirect_stdout(sys.stderr if as_json else sys.stdout):
        titles = {"failed": "set aside"}
        output.print_table(
            [
                {"stage": name} | {titles.get(key, key): value for key, value in counts.items()}
                for name, counts in summary.stages.items()
            ]
        )
        output.print_table(summary.scores)
        output.print_lines(*summary.notes, *summary.set_aside)
        output.print_lines(*(f"Wrote {file}" for file in summary.files))
        if isinstance(summary, RunSummary):
            output.print_lines(*summary.whereabouts())
        if summary.waiting:
            output.print_lines(summary.waiting_note())
    if as_json:
        output.print_json(asdict(summary))
    if summary.waiting:
        raise typer.Exit(STILL_WAITING)


def plan(
    workspace: WorkspacePath,
    stages: Stages = None,
    force: Force = False,
    retry_failed: RetryFailed = False,
    limit: Limit = None,
    sets: Sets = None,
    as_json: Json = False,
) -> None:
    """Say what a run would compute and why, changing nothing."""
    from clipmill.engine import planner
    from clipmill.engine.failures import Retry
    from clipmill.engine.request import Request

    changed = overrides(workspace, sets, limit)
    retry: Retry = "all" if retry_failed else "temporary"
    request = Request(workspace, stages or (), changed, force=force, retry=retry)
    _remind(request)
    plans = planner.plan(request)
    if as_json:
        output.print_json({"stages": {name: asdict(stage) for name, stage in plans.items()}})
        return
    output.print_table(
        [
            {
                "stage": name,
                "compute": stage.computed,
                "reuse": stage.reused,
                "set aside": stage.failed,
                "time": str(timedelta(seconds=round(stage.seconds))) if stage.computed else "",
                "disk": output.size(stage.bytes),
                "why": "; ".join(
                    f"{count:,} {stage.unit}{'s' * (count > 1)}, {reason}"
                    for reason, count in stage.reasons.items()
                ),
            }
            for name, stage in plans.items()
        ]
    )
    output.print_lines(*(note for stage in plans.values() for note in stage.notes))
    pending = any(stage.computed for stage in plans.values())
    bound = "Times and sizes are estimates. A stage that follows changed work may compute less."
    output.print_lines(bound if pending else "There is nothing to compute.")
