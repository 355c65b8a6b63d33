"""Finding a run in the history, and reading the tables that it left."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from clipmill.engine.errors import InputError
from clipmill.storage.fingerprints import digest
from clipmill.storage.store import Store
from clipmill.storage.views import MAIN
from clipmill.tasks.evaluate.headline import HEADLINE, TITLES

LISTING = "`clipmill runs WS` lists the runs."


@dataclass(frozen=True)
class Run:
    store: Store
    number: int
    record: dict[str, Any]

    @property
    def views(self) -> dict[str, str]:
        """Each table's folder in the store. Tables with the same folder have the same rows."""
        return dict(self.record.get("tables", {}))

    @property
    def scored_in(self) -> str | None:
        """The name of the trial folder that got its scores, or "main"."""
        if "metrics" not in self.views:
            return None
        trials = self.record["trials"].items()
        return next((Path(folder).name for folder, stages in trials if "evaluate" in stages), MAIN)

    def files(self, table: str) -> list[Path]:
        folder = self.store.root / self.views[table]
        files = sorted(folder.glob("*.parquet"))
        if not folder.name.endswith(digest([file.stem for file in files])):  # as `Views` names it
            raise InputError(
                f"The {table} table of run {self.number} is gone, most likely freed by `clipmill "
                "gc`. To compare that run, repeat it with the settings and the data that it had."
            )
        return files

    def table(self, name: str, columns: list[str] | None = None) -> pd.DataFrame:
        return pd.read_parquet(self.files(name)[0].parent, columns=columns)

    def describe(self) -> dict[str, Any]:
        settings = self.record.get("settings", {})
        changed = (key.lower() for key in self.record["overrides"])
        return {
            "run": self.number,
            "started": self.record["started"],
            "state": self.record["state"],
            "trial": None if self.scored_in == MAIN else self.scored_in,
            "overrides": {key: settings.get(key) for key in changed},
            "scores": self._best_scores(),
        }

    def _best_scores(self) -> dict[str, float]:
        """Return each headline metric's highest value, as the run printed it."""
        best: dict[str, float] = {}
        titles = {TITLES[metric] for metric in HEADLINE}
        for row in self.record["scores"]:
            with suppress(KeyError, ValueError):  # a plug-in's stage may print other rows
                if row["metric"] in titles:
                    best[row["metric"]] = max(float(row["score"]), best.get(row["metric"], 0))
        return best


def all_runs(store: Store) -> list[Run]:
    """Return the history, oldest first. A run from before there were numbers takes its place."""
    records = enumerate(reversed(list(store.history())), 1)
    return [Run(store, record.get("run", place), record) for place, record in records]


def find_runs(store: Store, names: Sequence[int | str]) -> tuple[Run, Run]:
    runs = all_runs(store)
    if not names:
        return _last_two_that_differ(runs)
    if len(names) != 2:
        raise InputError(f"Name two runs, or none for the last two that differ. {LISTING}")
    before, after = (_comparable(_named(runs, str(name))) for name in names)
    return before, after


def _named(runs: Iterable[Run], name: str) -> Run:
    """A name is a run's number, or else the latest run that was scored in "main" or in a trial."""
    found = [run for run in runs if name == str(run.number) or Path(name).name == run.scored_in]
    if not found:
        raise InputError(f"There is no run {name!r}. {LISTING}")
    return found[-1]


def _comparable(run: Run) -> Run:
    if "settings" not in run.record:
        raise InputError(
            f"Run {run.number} was made before clipmill recorded a run's settings and tables. "
            "To compare it, repeat it with the settings and the data that it had."
        )
    if not run.views:
        raise InputError(
            f"Run {run.number} did not finish, so it has no results. Its state is "
            f"{run.record['state']}. {LISTING}"
        )
    return run


def _last_two_that_differ(runs: Sequence[Run]) -> tuple[Run, Run]:
    scored = [run for run in runs if run.scored_in]
    for run in reversed(scored):
        if any(run.views[name] != scored[-1].views[name] for name in ("predictions", "metrics")):
            return run, scored[-1]
    problem = "All runs with scores have the same results" if scored else "No run has scores yet"
    if not all("settings" in run.record for run in runs):
        problem += ", apart from those made before clipmill recorded a run's settings and tables"
    raise InputError(
        f"{problem}. To have two to compare, change the data or a setting and run again. {LISTING}"
    )
