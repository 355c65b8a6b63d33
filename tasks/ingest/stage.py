"""The ingest stage."""

import json
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from clipmill.engine.stage import Job, JobStage, import_lock
from clipmill.engine.wording import counted, some
from clipmill.storage.atomic import read_json
from clipmill.storage.fingerprints import digest
from clipmill.tasks.ingest.companions import companions_of
from clipmill.tasks.ingest.folders import list_media
from clipmill.tasks.ingest.frame_folders import list_clips
from clipmill.tasks.ingest.output import RENUMBERED_CAPTIONS, IngestOutput
from clipmill.tasks.ingest.records import UNLABELLED
from clipmill.tasks.ingest.settings import DataSettings


@dataclass(frozen=True)
class Inputs:
    settings: DataSettings
    renumbered_captions: dict[int, int]
    companions: list[Path]
    """Files that are read with the lists, though no setting names them."""


class Ingest(JobStage[Inputs]):
    name = "ingest"
    version = 3
    tables = ("clips", "raw_captions")
    runs_in_plan = True

    settings: DataSettings
    output: IngestOutput

    def inputs(self, job: str) -> Inputs:
        renumbered = read_json(self.context.store.root / RENUMBERED_CAPTIONS) or {}
        companions = [file for path in self.settings.lists for file in companions_of(path)]
        return Inputs(self.settings, {int(old): new for old, new in renumbered.items()}, companions)

    def hash_path(self, path: Path, name: str) -> object:
        """A folder stands for the names of its videos. A list's name is in its notes."""
        if path.is_dir() and path in self.settings.lists:
            paths, _ = list_clips(path)  # which the pictures decide too
            return digest(path.resolve().name if paths == ["."] else paths)
        if path.is_dir():
            return digest(list_media(path))
        return [path.name, super().hash_path(path, name)]

    @staticmethod
    def compute(inputs: Inputs, job: Job) -> None:
        with import_lock:
            from clipmill.tasks.ingest.dataset import load

        dataset = load(inputs.settings, inputs.renumbered_captions)
        dataset.captions.to_parquet(job.folder / "raw_captions.parquet", index=False)
        for name in "clips", "spellings", "corrections", "piece_corrections", "events":
            getattr(dataset, name).to_parquet(job.folder / f"{name}.parquet", index=False)
        (job.folder / "signed.json").write_text(json.dumps(dataset.signed))
        (job.folder / "notes.json").write_text(json.dumps(dataset.notes))

    def check(self) -> None:
        """Tell of clips that were in another split when the list was last published."""
        record = self.views.record(self.name)
        if not record or self.output.bundle().folder.name in self.published["keys"].values():
            return
        for file in filter(Path.exists, self.views.table_files(record, "clips")):
            before = pd.read_parquet(file, columns=["clip_id", "split"])
            both = before.merge(self.output.clips[["clip_id", "split"]], on="clip_id")
            both = both[both["split_x"] != UNLABELLED]
            moved = both[both["split_x"] != both["split_y"]].itertuples(index=False)
            if moves := [f"{clip_id} from {old} to {new}" for clip_id, old, new in moved]:
                self.messages.append(
                    f"The split of {counted(len(moves), 'clip')} differs from the last run's, so "
                    f"the scores are not comparable: {some(moves)}."
                )

    def notes(self) -> list[str]:
        return list(read_json(self.output.file("notes.json").path))
