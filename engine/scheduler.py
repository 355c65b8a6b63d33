"""Starting each stage as soon as it can start, in a thread of its own."""

import threading
import time
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from clipmill.engine.executor import Executor, TaskGroup
from clipmill.engine.failures import describe_failures, publish_failures
from clipmill.engine.graph import FAILURES, Node
from clipmill.engine.output import ClipOutput, Failure
from clipmill.engine.planner import plan_step
from clipmill.engine.progress import log
from clipmill.engine.request import Request
from clipmill.engine.stage import ClipStage, JobStage, Stage
from clipmill.engine.step import Counts
from clipmill.engine.stopping import StoppedError, call_interruptibly


@dataclass
class Summary:
    """What a run did, as `clipmill run --json` prints it."""

    stages: dict[str, dict[str, float]] = field(default_factory=dict)
    waiting: int = 0  # clips with a temporary failure
    held_back: list[str] = field(default_factory=list)  # stages that wait for those clips
    advice: str = ""  # on how to go on without them
    notes: list[str] = field(default_factory=list)
    scores: list[dict[str, str]] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    set_aside: list[str] = field(default_factory=list)  # the commonest reasons, with some clips

    def waiting_note(self) -> str:
        note = f"{self.waiting:,} clips wait on a temporary failure; the next run tries them again."
        held_back = f" Not run: {', '.join(self.held_back)}." if self.held_back else ""
        return f"{note}{held_back} {self.advice}".strip()


class _Finished(NamedTuple):
    counts: Counts
    seconds: float
    waiting: int


class Scheduler:
    def __init__(self, request: Request, executor: Executor, cluster: Executor) -> None:
        self._request, self._executor, self._cluster = request, executor, cluster
        self._stages = request.create_stages()
        self._tasks: dict[str, Future[None]] = {}
        self._finished: dict[str, _Finished] = {}
        self._held_back: dict[str, str] = {}  # each with its advice, if it has any
        self._publishing_failures = threading.Lock()

    def run(self) -> None:
        waiting = list(self._request.nodes)
        try:
            with TaskGroup[None](self._executor) as tasks:
                while waiting or tasks.running:
                    for node in list(waiting):
                        if self._is_ready(node):
                            waiting.remove(node)
                            self._start(node, tasks)
                    for task in tasks.finished():
                        task.result()
        except StoppedError:
            # A stage that fails stops the others, and its error is the one to report.
            for task in self._tasks.values():
                if (error := task.exception()) and not isinstance(error, StoppedError):
                    raise error from error.__cause__
            raise
        finally:
            for stage in self._stages.values():
                stage.release()

    def _is_ready(self, node: Node) -> bool:
        follows = self._request.graph.followed_by(node)
        return all(
            name in self._finished
            or name in self._held_back
            or (name == follows and self._has_clips(name))
            for name in node.reads.values()
        )

    def _has_clips(self, name: str) -> bool:
        """Say whether a stage has finished any clip, if its readers need one."""
        stage = self._stages[name]
        return not isinstance(stage, ClipStage) or stage.may_be_empty or bool(stage.output.finished)

    def _start(self, node: Node, tasks: TaskGroup[None]) -> None:
        stage, reads = self._stages[node.name], list(node.reads.values())
        advice = stage.waits_for_all_clips() if isinstance(stage, JobStage) else None
        if any(name in self._held_back or not self._has_clips(name) for name in reads):
            self._held_back[node.name] = ""
        elif advice is not None and self.waiting(node.name):
            self._held_back[node.name] = advice
        else:
            follows = self._request.graph.followed_by(node)
            source = self._tasks[follows] if follows else None
            work = partial(self._update, stage, source)
            self._tasks[node.name] = tasks.start(node.name, work, after=reads)

    def _update(self, stage: Stage, source: Future[None] | None) -> None:
        started = time.monotonic()
        try:
            step = call_interruptibly(partial(plan_step, stage, self._request))
        finally:
            stage.hashes.save()
        try:
            step.compute(self._cluster if stage.runs_on_cluster else self._executor, source)
        finally:
            stage.release()
        if stage.name == self._request.nodes[0].name:
            # With the clip list known and nothing published yet, every stage can object.
            checking = time.monotonic()
            for later in self._stages.values():
                call_interruptibly(later.check)
            started += time.monotonic() - checking
            self._request.withdraw_idle_stages()
        if self._has_clips(stage.name) or not (step.waiting() or self.waiting(stage.name)):
            step.publish(self._request.revised_tables(stage.name))
            stage.output.notes = stage.notes()
        if isinstance(stage.output, ClipOutput):
            self._publish_failures(stage.name)
        seconds = round(time.monotonic() - started - step.idle_seconds, 2)
        counts = step.counts()
        log.info("%s: %d computed, %d reused, %d set aside", stage.name, *counts)
        self._finished[stage.name] = _Finished(counts, seconds, step.waiting())

    def waiting(self, *stages: str) -> int:
        """Count the clips with a temporary failure in all stages, or in those that these need."""
        needed = (node.name for node in self._request.graph.needed_for(stages or self._stages))
        return sum(self._finished[name].waiting for name in needed if name in self._finished)

    def _publish_failures(self, newest: str) -> None:
        """Publish this run's failures, with the last known ones of stages it has not finished."""
        request, by_stage = self._request, {}
        with self._publishing_failures:
            for name in request.graph.per_clip():
                output = self._stages[name].output if name in (newest, *self._finished) else None
                if isinstance(output, ClipOutput):
                    by_stage[name] = output.failures
                elif record := request.views(name).record(name):
                    known = record["state"]["failures"].items()
                    by_stage[name] = {clip_id: Failure(*failure) for clip_id, failure in known}
            publish_failures(by_stage, request.views(FAILURES))

    def summary(self) -> Summary:
        summary = Summary(waiting=self.waiting(), advice="".join(self._held_back.values()))
        summary.held_back = [name for name in self._stages if name in self._held_back]
        summary.notes = [line for stage in self._stages.values() for line in stage.messages]
        summary.notes += [f"The settings ask nothing of {s}." for s in self._request.only_idle]
        for name, stage in self._stages.items():
            if finished := self._finished.get(name):
                summary.stages[name] = {**finished.counts._asdict(), "seconds": finished.seconds}
                summary.notes += stage.output.notes
                summary.scores += stage.scores()
                exports = stage.exports if isinstance(stage, JobStage) else ()
                summary.files += [str(stage.views.home / file) for file in exports]
        outputs = (self._stages[name].output for name in self._finished)
        summary.set_aside = describe_failures(o for o in outputs if isinstance(o, ClipOutput))
        return summary
