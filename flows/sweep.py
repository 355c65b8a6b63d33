"""The flow behind `clipmill sweep`."""

from functools import partial
from pathlib import Path
from typing import Any

from prefect import State
from prefect.states import Completed, Failed

from clipmill.engine.errors import EXPLAINED
from clipmill.engine.progress import log
from clipmill.engine.scheduler import Summary
from clipmill.engine.settings_file import format_overrides, parse_overrides
from clipmill.flows.logs import SecretMaskingFlow
from clipmill.flows.outages import try_table_artifact
from clipmill.flows.pipeline import pipeline
from clipmill.flows.sweep_results import compare, requests_for
from clipmill.tasks.evaluate.headline import headline


@partial(SecretMaskingFlow, name="clipmill-sweep", persist_result=False)
def sweep(
    workspace: str, setting: str, values: list[Any], overrides: list[str] | None = None
) -> State[Any]:
    """Train and score once for each value of a setting, and compare the scores."""
    try:
        requests = requests_for(Path(workspace), setting, values, parse_overrides(overrides or ()))
        for value, request in requests.items():
            log.info("%s = %s", setting, value)
            changed = format_overrides(request.overrides)
            state = pipeline(workspace, ["evaluate"], overrides=changed, return_state=True)
            if state.name != "Completed":
                return state
        table, files = compare(setting, requests)
    except EXPLAINED as error:
        return Failed(message=str(error), data=error)
    rows = [
        {setting: value, **row}
        for value in requests
        for row in headline(table[table[setting] == value])
    ]
    columns = dict.fromkeys((name for row in rows for name in row), "")  # Some are optional.
    scores = [columns | row for row in rows]
    try_table_artifact(scores, "clipmill-sweep", f"Scores by {setting}")
    return Completed(data=Summary(scores=scores, files=list(map(str, files))))
