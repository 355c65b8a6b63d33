"""The audit stage."""

from pathlib import Path

from clipmill.engine.errors import InputError
from clipmill.engine.output import PendingError
from clipmill.engine.stage import Cost, Job, JobStage, import_lock
from clipmill.storage.fingerprints import digest
from clipmill.tasks.audit.inputs import FindingInputs, PictureInputs
from clipmill.tasks.audit.output import PAGE, SUGGESTIONS, AuditOutput
from clipmill.tasks.captions.output import CaptionsOutput
from clipmill.tasks.download.output import DownloadOutput
from clipmill.tasks.features.output import FeaturesOutput
from clipmill.tasks.frames.output import FramesOutput
from clipmill.tasks.ingest.output import IngestOutput
from clipmill.tasks.segment.output import SegmentOutput

PICTURES = "pictures"


def check_corrections_file(file: Path | None, *homes: Path) -> None:
    if file and file.resolve() in [(home / SUGGESTIONS).resolve() for home in homes]:
        raise InputError(
            f"data.corrections names {SUGGESTIONS}, which every audit writes anew. "
            "Remove that setting, and run `clipmill accept`."
        )


class Audit(JobStage[PictureInputs | FindingInputs]):
    name = "audit"
    version = 2
    tables = ("audit",)
    sort_by = ()
    exports = (PAGE, SUGGESTIONS)
    editable = (SUGGESTIONS,)

    ingest: IngestOutput
    download: DownloadOutput
    segment: SegmentOutput
    frames: FramesOutput
    features: FeaturesOutput
    captions: CaptionsOutput
    output: AuditOutput

    def check(self) -> None:
        homes = self.context.store.workspace, self.views.home
        check_corrections_file(self.ingest.settings.corrections, *homes)

    def jobs(self) -> list[list[str]]:
        return [[PICTURES], [self.name]]

    def inputs(self, job: str) -> PictureInputs | FindingInputs:
        if not (usable := self.segment.rows_in(self.features)):
            # A run stops before this point, but `plan` goes on.
            raise PendingError("no clip is usable yet")
        clip_ids = sorted(usable.keys() - self.ingest.pretrain_clips)
        if not clip_ids:
            raise InputError("No clip is usable, apart from the pre-training images.")
        frames = {clip_id: self.frames.row(clip_id) for clip_id in clip_ids}
        if job == PICTURES:
            return PictureInputs(frames, self.features.stored(among=usable.keys()).only(clip_ids))
        files = {n: self.output.file(n, PICTURES) for n in self.output.bundle(PICTURES).digests}
        shares = zip(clip_ids, files["states.parquet"].read_table()["black"], strict=True)
        return FindingInputs(
            frames=frames,
            pictures=files,
            black_clips={i: self._content(i) for i, black in shares if black == 1},
            labels=self.segment.clips[["clip_id", "label", "labels", "split", "source", "path"]],
            captions=self.captions.file("captions.parquet"),
            corrections=self.segment.corrections,
        )

    def _content(self, clip_id: str) -> str:
        video = self.download.row(self.segment.listed_id(clip_id))
        return digest(video.digest, self.segment.window_in_file(clip_id))

    @staticmethod
    def compute(inputs: PictureInputs | FindingInputs, job: Job) -> None:
        with import_lock:
            from clipmill.tasks.audit.job import examine_pictures, write_findings

        if isinstance(inputs, PictureInputs):
            examine_pictures(inputs, job.folder)
        else:
            write_findings(inputs, job.folder)

    def cost(self) -> Cost:
        clips = len(self.ingest.clips)
        return Cost(2 + clips / 500, 10**6 + 300 * clips)
