"""The audit stage."""

from pathlib import Path
from typing import Any

import pandas as pd

from clipmill.engine.errors import InputError
from clipmill.engine.run import Run
from clipmill.engine.stage import Cost, Job, JobStage
from clipmill.storage.fingerprints import digest, digest_table

PICTURES = "pictures"  # a job of its own, so that a label or caption fix reads no frame
PAGE, SUGGESTIONS = "audit.html", "suggestions.csv"


def audited(run: Run) -> pd.DataFrame:
    clips = run.table("ingest", "clips")
    usable = ~clips["pretrain"] & clips["clip_id"].isin(list(run.rows("features")))
    if not usable.any():
        raise InputError("No clip is usable, apart from the pre-training images.")
    return clips.loc[usable, ["clip_id", "label", "split", "source", "path"]].set_index("clip_id")


def check_corrections_file(file: Path | None, *homes: Path) -> None:
    if file and file.resolve() in [(home / SUGGESTIONS).resolve() for home in homes]:
        raise InputError(
            f"data.corrections names {SUGGESTIONS}, which every audit writes anew. "
            "Remove that setting, and run `clipmill accept`."
        )


def black_videos(run: Run, clip_ids: pd.Index) -> dict[str, str]:
    """Return a hash of the bytes and window of each clip that is all black.

    Such clips all look alike, so nothing else can tell which of them are copies.
    """
    states = pd.read_parquet(run.bundle("audit", PICTURES).folder / "states.parquet")
    rows = run.rows("download")
    return {i: rows[i].entry.digest for i in clip_ids[states["black"].to_numpy() == 1]}


class Audit(JobStage):
    name = "audit"
    version = 2
    reads = ("features", "captions")
    tables = ("audit",)
    exports = (PAGE, SUGGESTIONS)
    editable = (SUGGESTIONS,)

    def prepare(self, run: Run) -> None:
        homes = run.store.workspace, run.views[self.name].home
        check_corrections_file(run.settings.data.corrections, *homes)

    def jobs(self, run: Run) -> list[list[str]]:
        return [[PICTURES], [self.name]]

    def inputs(self, run: Run, name: str) -> dict[str, Any]:
        clips, rows = audited(run), run.rows("features")
        inputs = {"clips": digest([(clip_id, rows[clip_id].entry.key) for clip_id in clips.index])}
        if name != PICTURES:
            inputs["pictures"] = digest(run.bundle(self.name, PICTURES).digests)
            inputs["black clips"] = digest(black_videos(run, clips.index))
            inputs["labels"] = digest_table(
                run.table("ingest", "clips")[["clip_id", *clips.columns]]
            )
            inputs["captions"] = run.digest("captions", "captions")
            inputs["corrections"] = run.digest("ingest", "corrections")
        return inputs

    def compute(self, run: Run, job: Job) -> None:
        from clipmill.tasks.audit.job import judge, look

        (look if job.name == PICTURES else judge)(run, job.folder)

    def cost(self, run: Run) -> Cost:
        clips = len(run.table("ingest", "clips"))
        return Cost(2 + clips / 500, 10**6 + 300 * clips)
