"""The flow behind `clipmill run` and all three deployments."""

from functools import partial
from pathlib import Path
from typing import Any

from prefect import State, get_run_logger
from prefect.artifacts import create_table_artifact
from prefect.runtime import flow_run
from prefect.states import Completed, Failed

from clipmill.engine.errors import EXPLAINED, InputError
from clipmill.engine.executor import Executor
from clipmill.engine.pipeline import execute
from clipmill.engine.request import Request
from clipmill.engine.scheduler import Summary
from clipmill.engine.settings_file import parse_overrides
from clipmill.flows.executor import PrefectExecutor
from clipmill.flows.logs import DiscreetFlow, logging_to_prefect
from clipmill.storage.errors import BusyError


@partial(DiscreetFlow, name="clipmill", persist_result=False)
def pipeline(
    workspace: str,
    stages: list[str] | None = None,
    force: bool = False,
    overrides: list[str] | None = None,
    retry_failed: bool = False,
) -> State[Any]:
    """Bring a workspace up to date, computing only what has changed.

    Args:
        workspace: The absolute path of a folder made by `clipmill init`.
        stages: The stages to run, with whatever they need. All, if none is named.
        force: Recompute the named stages.
        overrides: Settings for this run alone, each as KEY=VALUE.
        retry_failed: Try permanently failed clips again.
    """
    scheduled = "auto-scheduled" in flow_run.tags
    if scheduled and not workspace:
        return Completed(name="Skipped", message="The schedule has no workspace yet.")
    try:
        if not Path(workspace).expanduser().is_absolute():
            raise InputError(
                f"The workspace must be an absolute path, not {workspace!r}: "
                "a deployed run starts in a temporary folder."
            )
        request = Request(
            Path(workspace),
            stages or (),
            parse_overrides(overrides or ()),
            force=force,
            retry="all" if retry_failed else "temporary",
        )
        with logging_to_prefect(all_threads=True):
            name = f"flow run {flow_run.name}"
            executors = PrefectExecutor(), _cluster(request)
            summary = execute(request, *executors, name=name, wait=not scheduled)
    except EXPLAINED as error:
        if scheduled and isinstance(error, BusyError):
            return Completed(name="Skipped", message=str(error))
        return Failed(message=str(error), data=error)
    _announce(summary)
    if summary.waiting:
        return Completed(name="ClipsWaiting", message=summary.waiting_note(), data=summary)
    return Completed(data=summary)


def _cluster(request: Request) -> Executor | None:
    if not request.settings.dask_scheduler:
        return None
    from clipmill.flows.cluster import ClusterExecutor

    return ClusterExecutor(request)


def _announce(summary: Summary) -> None:
    for line in (*summary.notes, *summary.files):
        get_run_logger().info(line)
    stages = [{"stage": name, **counts} for name, counts in summary.stages.items()]
    create_table_artifact(stages, "clipmill-stages", "What each stage computed and reused")
    if summary.scores:
        create_table_artifact(summary.scores, "clipmill-scores", "Scores ×100")  # noqa: RUF001
