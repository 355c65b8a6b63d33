"""The captions stage."""

from dataclasses import dataclass

from clipmill.engine.output import File
from clipmill.engine.stage import Job, JobStage, import_lock
from clipmill.tasks.captions.output import CaptionsOutput
from clipmill.tasks.captions.settings import CaptionSettings
from clipmill.tasks.ingest.output import IngestOutput


@dataclass(frozen=True)
class Inputs:
    captions: File
    spelling_corrections: File
    settings: CaptionSettings


class Captions(JobStage[Inputs]):
    name = "captions"
    version = 2
    tables = ("captions", "spelling")

    settings: CaptionSettings
    ingest: IngestOutput
    output: CaptionsOutput

    def inputs(self, job: str) -> Inputs:
        file = self.ingest.file
        return Inputs(file("raw_captions.parquet"), file("spellings.parquet"), self.settings)

    @staticmethod
    def compute(inputs: Inputs, job: Job) -> None:
        with import_lock:
            from clipmill.tasks.captions.cleaning import clean
            from clipmill.tasks.captions.english import english

        spellings = inputs.spelling_corrections.read_table()
        cleaned = clean(
            inputs.captions.read_table(),
            spell=inputs.settings.spell,
            overrides=dict(zip(spellings["word"], spellings["right"], strict=True)),
        )
        english.cache_clear()  # The dictionaries take 200 MB, which extraction can use.
        cleaned.captions.to_parquet(job.folder / "captions.parquet", index=False)
        cleaned.changes.to_parquet(job.folder / "spelling.parquet", index=False)
