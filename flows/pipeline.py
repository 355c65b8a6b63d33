"""The flow behind `clipmill run` and its three deployments."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from prefect import State, get_run_logger
from prefect.runtime import flow_run
from prefect.states import Completed, Failed

from clipmill.engine.errors import EXPLAINED, InputError
from clipmill.engine.executor import Executor
from clipmill.engine.history import RunSummary
from clipmill.engine.pipeline import execute
from clipmill.engine.progress import log
from clipmill.engine.request import Request
from clipmill.engine.settings_file import parse_overrides
from clipmill.flows.executor import PrefectExecutor
from clipmill.flows.logs import SecretMaskingFlow, logging_to_prefect
from clipmill.flows.outages import try_table_artifact
from clipmill.flows.parameters import StageNames
from clipmill.storage.errors import BusyError

FORCING_EVERY_STAGE = (
    "No stage is named, so force recomputes every stage and downloads every link again. "
    "To recompute less, stop this run and name the stages."
)


@partial(SecretMaskingFlow, name="clipmill", persist_result=False)
def pipeline(
    workspace: str,
    stages: StageNames = (),
    force: bool = False,
    overrides: Sequence[str] | None = (),
    retry_failed: bool = False,
) -> State[Any]:
    """Bring a workspace up to date, computing only what has changed.

    Args:
        workspace: The folder that "clipmill init" made, as an absolute path on the worker's
            machine, such as /data/ws.
        stages: The stages to bring up to date, along with the stages that they depend on. Leave
            this empty to run every stage. To run a plug-in's stage, type its name.
        force: Recompute the chosen stages even if they are up to date. If no stage is chosen,
            this recomputes every stage, which includes downloading every link again.
        overrides: Settings for this run only, each as KEY=VALUE, such as frames.count=10. Prefect
            stores and shows these, so keep passwords in clipmill.toml.
        retry_failed: Try again the clips that failed permanently, such as dead links. Clips that
            failed temporarily are tried again in every run.
    """
    scheduled = "auto-scheduled" in flow_run.tags
    if scheduled and not workspace:
        return Completed(name="Skipped", message="The schedule has no workspace yet.")
    try:
        request = Request(
            workspace_path(workspace),
            stages or (),
            parse_overrides(overrides or ()),
            force=force,
            retry="all" if retry_failed else "temporary",
        )
        with logging_to_prefect(all_threads=True):
            if force and not stages:
                log.warning(FORCING_EVERY_STAGE)
            name = f"flow run {flow_run.name}"
            executors = PrefectExecutor(), _cluster_executor(request)
            summary = execute(request, *executors, name=name, wait=not scheduled)
    except EXPLAINED as error:
        if scheduled and isinstance(error, BusyError):
            return Completed(name="Skipped", message=str(error))
        return Failed(message=str(error), data=error)
    _show_summary(summary)
    if summary.waiting:
        return Completed(name="ClipsWaiting", message=summary.waiting_note(), data=summary)
    return Completed(data=summary)


def workspace_path(workspace: str) -> Path:
    if not Path(workspace).expanduser().is_absolute():
        raise InputError(
            f"The workspace must be an absolute path, not {workspace!r}: "
            "a deployed run starts in a temporary folder."
        )
    return Path(workspace)


def _cluster_executor(request: Request) -> Executor | None:
    if not request.settings.dask_scheduler:
        return None
    from clipmill.flows.cluster import ClusterExecutor

    return ClusterExecutor(request)


def _show_summary(summary: RunSummary) -> None:
    for line in (*summary.notes, *summary.set_aside, *summary.files, *summary.whereabouts()):
        get_run_logger().info(line)
    stages = [{"stage": name, **counts} for name, counts in summary.stages.items()]
    try_table_artifact(stages, "clipmill-stages", "What each stage computed and reused")
    if summary.scores:
        try_table_artifact(summary.scores, "clipmill-scores", "Scores ×100")  # noqa: RUF001
