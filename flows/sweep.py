"""The flow behind `clipmill sweep` and its deployment."""

from functools import partial
from typing import Any

from prefect import State
from prefect.states import Completed, Failed

from clipmill.engine.errors import EXPLAINED
from clipmill.engine.progress import log
from clipmill.engine.scheduler import Summary
from clipmill.engine.settings_file import format_overrides, parse_overrides
from clipmill.flows.logs import SecretMaskingFlow, logging_to_prefect
from clipmill.flows.outages import try_table_artifact
from clipmill.flows.pipeline import pipeline, workspace_path
from clipmill.flows.sweep_results import Combination, requests_for, save_scores
from clipmill.tasks.evaluate.headline import headline


@partial(SecretMaskingFlow, name="clipmill-sweep", persist_result=False)
def sweep(
    workspace: str, settings: dict[str, list[Any]], overrides: list[str] | None = None
) -> State[Any]:
    """Train and score once for each combination of the values, and compare the scores.

    Args:
        workspace: The folder that "clipmill init" made, as an absolute path on the worker's
            machine, such as /data/ws.
        settings: The values to try for each setting, such as
            {"frames.count": [1, 5], "train.seed": [0, 1]}.
        overrides: Settings that hold for all these runs, each as KEY=VALUE. Prefect stores and
            shows these, so keep passwords in clipmill.toml.
    """
    labels: dict[Combination, dict[str, str]] = {}
    try:
        others = parse_overrides(overrides or ())
        requests = requests_for(workspace_path(workspace), settings, others)
        for number, (values, request) in enumerate(requests.items(), 1):
            chosen = dict(zip(settings, values, strict=True))
            described = ", ".join(f"{key} = {value}" for key, value in chosen.items())
            with logging_to_prefect(all_threads=False):
                log.info("%d of %d: %s", number, len(requests), described)
            changed = format_overrides(request.overrides)
            state = pipeline(workspace, ["evaluate"], overrides=changed, return_state=True)
            if state.name != "Completed":
                return state
            summary: Any = state.result()
            labels[values] = {"run": str(summary.run), **chosen}
        tables, files = save_scores(list(settings), requests)
    except EXPLAINED as error:
        return Failed(message=str(error), data=error)
    rows = [labels[values] | row for values, table in tables.items() for row in headline(table)]
    columns = dict.fromkeys((name for row in rows for name in row), "")  # Some are optional.
    scores = [columns | row for row in rows]
    try_table_artifact(scores, "clipmill-sweep", f"Scores by {', '.join(settings)}")
    advice = "`clipmill compare WS RUN RUN` says whether two runs differ by more than noise."
    return Completed(data=Summary(scores=scores, notes=[advice], files=list(map(str, files))))
