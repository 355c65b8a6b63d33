"""What the history keeps of a run, so that it can be named and compared with another.

That is a few kilobytes for a dataset of any size, since tables are named and not copied.
"""

from dataclasses import dataclass, field
from typing import Any

from clipmill.engine.graph import FAILURES
from clipmill.engine.request import Request
from clipmill.engine.scheduler import Summary
from clipmill.storage.store import Store


@dataclass
class RunSummary(Summary):
    """A run's summary, with the names by which it is found again."""

    run: int = 0
    trials: dict[str, list[str]] = field(default_factory=dict)  # the stages in each trial folder

    def whereabouts(self) -> list[str]:
        lines = [f"Trial results of {', '.join(s)}: {folder}" for folder, s in self.trials.items()]
        return [*lines, f"This was run {self.run}."]


def numbered(summary: Summary, number: int, request: Request) -> RunSummary:
    trials: dict[str, list[str]] = {}
    for stage in summary.stages:
        if (home := request.views(stage).home) != request.store.workspace:
            trials.setdefault(str(home), []).append(stage)
    return RunSummary(**vars(summary), run=number, trials=trials)


def next_run_number(store: Store) -> int:
    """Runs count from 1. Call it under the lock."""
    newest: int = next(store.history(), {}).get("run", 0)
    return 1 + max(newest, sum(1 for _ in store.root.glob("runs/*.json")))


def settings_used(request: Request) -> dict[str, Any]:
    """Return the settings that can change a result. A proxy's password is not among them."""
    settings, home = request.settings, f"{request.store.workspace}/"

    def portable(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(portable, value))
        return value.removeprefix(home) if isinstance(value, str) else value

    plugins = [f"{p.short_name} ({p.digest[:8]})" for p in request.registry.plugins if p.digest]
    values: dict[str, Any] = {"preset": settings.preset, "plugins": plugins}
    for node in request.registry.graph.values():
        values |= settings.of(node.settings).keyed_values()
    return {key: portable(value) for key, value in values.items()}


def tables_left(request: Request, summary: Summary) -> dict[str, str]:
    """Return the folder in the store of each table that the run has left published."""
    records = (request.views(stage).record(stage) for stage in (*summary.stages, FAILURES))
    return {name: view for each in records if each for name, view in each["tables"].items()}
