"""The ingest stage."""

import json
from pathlib import Path
from typing import Any

from clipmill.storage.fingerprints import digest
from clipmill.tasks.ingest.folders import list_media
from clipmill.tasks.run import Run
from clipmill.tasks.stage import Job, JobStage


class Ingest(JobStage):
    name = "ingest"
    version = 2
    uses = ("data",)
    tables = ("clips", "raw_captions")
    previewed = True

    def inputs(self, run: Run, name: str) -> dict[str, Any]:
        def content(setting: str, value: object) -> object:
            if isinstance(value, list):
                return [content(setting, item) for item in value]
            if not isinstance(value, Path):
                return value
            if value.is_dir():
                return digest(list_media(value))
            return [value.name, run.file_digest(value, setting)]

        data = run.settings.data
        values = {f"data.{key}": value for key, value in data if key != "pretrain"}
        values |= {f"data.pretrain.{key}": value for key, value in data.pretrain or ()}
        return {setting: content(setting, value) for setting, value in values.items()}

    def compute(self, run: Run, job: Job) -> None:
        from clipmill.tasks.ingest.dataset import load

        dataset = load(run.settings.data)
        dataset.clips.to_parquet(job.folder / "clips.parquet", index=False)
        dataset.captions.to_parquet(job.folder / "raw_captions.parquet", index=False)
        dataset.spellings.to_parquet(job.folder / "spellings.parquet", index=False)
        dataset.corrections.to_parquet(job.folder / "corrections.parquet", index=False)
        (job.folder / "notes.json").write_text(json.dumps(dataset.notes))

    def notes(self, run: Run) -> list[str]:
        return list(json.loads((run.bundle(self.name).folder / "notes.json").read_text()))
