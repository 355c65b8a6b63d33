"""The report stage."""

from importlib.metadata import version
from pathlib import Path
from typing import Any

from clipmill.engine.run import PendingError, Run
from clipmill.engine.stage import Job, JobStage
from clipmill.storage.fingerprints import digest, digest_table

PAGE = "report.html"


def shown_settings(run: Run) -> dict[str, Any]:
    """Return the settings that shape results. Paths lose their folders: the page is shared."""
    from clipmill.engine.registry import STAGES

    def shorten(value: Any) -> Any:
        if isinstance(value, list):
            return [shorten(item) for item in value]
        return Path(value).name if isinstance(value, str) and Path(value).is_absolute() else value

    settings = run.settings.pick(*(name for stage in STAGES.values() for name in stage.uses))
    return {key: shorten(value) for key, value in settings.items() if value not in (None, [])}


class Report(JobStage):
    name = "report"
    unit = "file"
    version = 3
    reads = ("evaluate", "audit")
    exports = (PAGE,)

    def inputs(self, run: Run, name: str) -> dict[str, Any]:
        inputs = {"settings": digest(shown_settings(run)), "clipmill": version("clipmill")}
        for stage, output in run.job_outputs.items():
            if stage != self.name:
                if output.pending:
                    raise PendingError(next(iter(output.pending.values())))
                inputs[stage] = digest({job: b.digests for job, b in output.bundles.items()})
        inputs["clips"] = digest({i: row.entry.key for i, row in run.rows("features").items()})
        inputs["videos"] = digest({i: row.entry.digest for i, row in run.rows("download").items()})
        inputs["failures"] = digest_table(run.failures())
        return inputs

    def compute(self, run: Run, job: Job) -> None:
        from clipmill.tasks.report.page import render

        (job.folder / PAGE).write_text(render(run, shown_settings(run)), encoding="utf-8")
