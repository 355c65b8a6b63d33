"""Saying what a run would compute and why, without changing the workspace."""

import tempfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

from clipmill.engine.clip_step import ClipStep
from clipmill.engine.job_step import JobStep
from clipmill.engine.output import PendingError
from clipmill.engine.request import Request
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
    notes: list[str] = field(default_factory=list)  # of a stage that `plan` computes


def plan_step(stage: Stage, request: Request) -> ClipStep | JobStep:
    node = request.graph[stage.name]
    if isinstance(stage, ClipStage):
        return ClipStep(node, stage, request.graph.followed_by(node), request.retry)
    assert isinstance(stage, JobStage)
    return JobStep(node, stage)


def plan(request: Request) -> dict[str, StagePlan]:
    return dict(plan_each(request))


def plan_each(request: Request) -> Iterator[tuple[str, StagePlan]]:
    with tempfile.TemporaryDirectory() as scratch:
        for name, stage in request.create_stages().items():
            step = plan_step(stage, request)
            if isinstance(step, ClipStep):
                step.assume_source_succeeds()
            counts, reasons = step.counts(), dict(step.reasons())
            seconds, size = _cost(step, counts.computed) if counts.computed else (0, 0)
            current = step.is_current()
            planned = StagePlan(*counts, stage.unit, reasons, round(seconds, 1), size, current)
            yield name, planned  # first, so that `status` has it even if the preview fails
            if isinstance(step, JobStep) and step.stage.runs_in_plan:
                step.preview(Path(scratch))
                stage.check()
                planned.notes.extend([*stage.messages, *stage.notes()])
            with suppress(PendingError):
                stage.output.notes = [] if step.reasons() else stage.notes()


def _cost(step: Step[Any], units: int) -> Cost:
    """Estimate from the workspace's own runs, or else take the stage's guess."""
    name, (seconds, size) = step.stage.name, step.guessed_cost()
    if isinstance(step, ClipStep) and step.state()["inputs"] != step.previous.get("inputs"):
        return Cost(seconds, size)  # What was measured with other settings says little.
    past = [run["stages"].get(name) for run in islice(step.store.history(), RECENT_RUNS)]
    if timed := [counts for counts in past if counts and counts["computed"]]:
        seconds = units * sum(c["seconds"] for c in timed) / sum(c["computed"] for c in timed)
    if (record := step.stage.views.record(name)) and record["state"]["keys"]:
        size = units * (published_bytes(step.store, record) // len(record["state"]["keys"]))
    return Cost(seconds, size)
