"""Turning the pipeline's stages and shards into named Prefect task runs."""

from collections.abc import Callable, Collection
from typing import Any
from uuid import UUID, uuid7

from prefect import State, Task, task
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import RunInput, TaskRunResult
from prefect.states import Cancelled, Failed
from prefect.task_engine import run_task_sync
from prefect.transactions import CommitMode, transaction

from clipmill.engine.errors import EXPLAINED
from clipmill.engine.executor import Executor
from clipmill.engine.stopping import StoppedError


# The workspace's files say what is done. Prefect's cache would hit after an output is deleted.
@task(cache_policy=NO_CACHE, persist_result=False)
def unit(work: Callable[[], Any]) -> Any:
    try:
        return work()
    except StoppedError as error:
        return Cancelled(message="The run is stopping.", data=error)
    except EXPLAINED as error:
        return Failed(message=str(error), data=error)  # fails the task without logging a traceback


def named(name: str) -> Task[..., Any]:
    return unit.with_options(name=name.split()[0], task_run_name=name)


class _Opaque:
    """Work that Prefect neither searches for futures nor copies to a cluster with a subtask."""

    def __init__(self, work: Callable[[], Any]) -> None:
        self._work = work

    def __call__(self) -> Any:
        return self._work()

    def __reduce__(self) -> tuple[Any, ...]:
        return object, ()


class PrefectExecutor(Executor):
    """Runs tasks in this process."""

    def __init__(self) -> None:
        self._task_runs: dict[str, UUID] = {}

    def call[T](self, name: str, work: Callable[[], T], after: Collection[str] = ()) -> T:
        self._task_runs[name] = uuid7()
        # These are the edges of the graph. Unlike `wait_for`, they let the two stages overlap.
        edges: set[RunInput] = {TaskRunResult(id=self._task_runs[earlier]) for earlier in after}
        # Otherwise a stage that stops would show its finished shards, which stay, as RolledBack.
        with transaction(commit_mode=CommitMode.EAGER):
            state = run_task_sync(
                named(name),
                self._task_runs[name],
                parameters={"work": _Opaque(work)},
                dependencies={"work": edges},
                return_type="state",
            )
        assert isinstance(state, State)
        result: T = state.result()  # a plain call would return a Failed state, and not raise
        return result
