"""Saying what a run would compute and why, without changing the workspace."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from clipmill.engine.clip_step import ClipStep
from clipmill.engine.job_step import JobStep
from clipmill.engine.request import Request
from clipmill.engine.run import Run
from clipmill.engine.stage import ClipStage, Cost, JobStage, Stage
from clipmill.engine.step import Step
from clipmill.storage.upkeep import published_bytes

RECENT_RUNS = 50


@dataclass(frozen=True)
class StagePlan:
    computed: int
    reused: int
    failed: int
    unit: str
    reasons: dict[str, int]
    seconds: float
    bytes: int
    current: bool  # whether the published tables are the ones that a run would end with


def plan_step(stage: Stage, run: Run, request: Request) -> Step:
    if isinstance(stage, ClipStage):
        return ClipStep(stage, run, request)
    assert isinstance(stage, JobStage)
    return JobStep(stage, run, request)


def plan(request: Request) -> dict[str, StagePlan]:
    return dict(plan_each(request))


def plan_each(request: Request) -> Iterator[tuple[str, StagePlan]]:
    run = Run(request)
    with tempfile.TemporaryDirectory() as scratch:
        for stage in request.stages:
            step = plan_step(stage, run, request)
            counts = step.counts()
            each = _cost(step) if counts.computed else Cost(0, 0)
            yield (
                stage.name,
                StagePlan(
                    *counts,
                    unit=stage.unit,
                    reasons=dict(step.reasons()),
                    seconds=round(each.seconds * counts.computed, 1),
                    bytes=each.bytes * counts.computed,
                    current=step.is_current(),
                ),
            )
            if isinstance(step, JobStep) and isinstance(stage, JobStage) and stage.previewed:
                step.preview(Path(scratch))


def _cost(step: Step) -> Cost:
    """Estimate one unit from the workspace's own runs, or else take the stage's guess."""
    store, name = step.run.store, step.stage.name
    seconds, size = step.stage.cost(step.run)
    past = [run["stages"].get(name) for run in islice(store.history(), RECENT_RUNS)]
    if timed := [counts for counts in past if counts and counts["computed"]]:
        seconds = sum(c["seconds"] for c in timed) / sum(c["computed"] for c in timed)
    if (record := step.views.record(name)) and record["state"]["keys"]:
        size = published_bytes(store, record) // len(record["state"]["keys"])
    return Cost(seconds, size)
