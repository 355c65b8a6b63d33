"""The captions stage."""

from typing import Any

from clipmill.engine.run import Run
from clipmill.engine.stage import Job, JobStage


class Captions(JobStage):
    name = "captions"
    reads = ("ingest",)
    uses = ("captions",)
    tables = ("captions", "spelling")

    def inputs(self, run: Run, name: str) -> dict[str, Any]:
        return {
            "captions": run.digest("ingest", "raw_captions"),
            "spelling corrections": run.digest("ingest", "spellings"),
            **run.settings.pick(*self.uses),
        }

    def compute(self, run: Run, job: Job) -> None:
        from clipmill.tasks.captions.cleaning import clean

        spellings = run.table("ingest", "spellings")
        cleaned = clean(
            run.table("ingest", "raw_captions"),
            spell=run.settings.captions.spell,
            overrides=dict(zip(spellings["word"], spellings["right"], strict=True)),
        )
        cleaned.captions.to_parquet(job.folder / "captions.parquet", index=False)
        cleaned.changes.to_parquet(job.folder / "spelling.parquet", index=False)
