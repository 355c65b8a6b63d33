"""The ingest stage."""

import json
from pathlib import Path
from typing import Any

from clipmill.engine.run import Run
from clipmill.engine.stage import Job, JobStage
from clipmill.storage.atomic import read_json
from clipmill.storage.fingerprints import digest
from clipmill.storage.store import Store
from clipmill.tasks.ingest.folders import list_media


def renumbering_record(store: Store) -> Path:
    """Where a migration lists the caption ids that it has changed."""
    return store.root / "renumbered-captions.json"


def _renumbered(store: Store) -> dict[int, int]:
    return {int(old): new for old, new in (read_json(renumbering_record(store)) or {}).items()}


class Ingest(JobStage):
    name = "ingest"
    version = 3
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
        values["renumbered captions"] = digest(_renumbered(run.store))
        return {setting: content(setting, value) for setting, value in values.items()}

    def compute(self, run: Run, job: Job) -> None:
        from clipmill.tasks.ingest.dataset import load

        dataset = load(run.settings.data, _renumbered(run.store))
        dataset.clips.to_parquet(job.folder / "clips.parquet", index=False)
        dataset.captions.to_parquet(job.folder / "raw_captions.parquet", index=False)
        dataset.spellings.to_parquet(job.folder / "spellings.parquet", index=False)
        dataset.corrections.to_parquet(job.folder / "corrections.parquet", index=False)
        (job.folder / "signed.json").write_text(json.dumps(dataset.signed))
        (job.folder / "notes.json").write_text(json.dumps(dataset.notes))

    def notes(self, run: Run) -> list[str]:
        return list(json.loads((run.bundle(self.name).folder / "notes.json").read_text()))
