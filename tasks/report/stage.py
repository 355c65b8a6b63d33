"""The report stage."""

from importlib.metadata import version
from pathlib import Path
from typing import Any

from clipmill.engine.output import ClipOutput, Output, failure_table
from clipmill.engine.stage import Job, JobStage, import_lock
from clipmill.tasks.audit.output import AuditOutput
from clipmill.tasks.balance.output import BalanceOutput
from clipmill.tasks.captions.output import CaptionsOutput
from clipmill.tasks.download.output import DownloadOutput
from clipmill.tasks.evaluate.output import EvaluateOutput
from clipmill.tasks.evaluate.timelines import TimelinesOutput
from clipmill.tasks.features.output import FeaturesOutput
from clipmill.tasks.frames.output import FramesOutput
from clipmill.tasks.ingest.output import IngestOutput
from clipmill.tasks.report.inputs import Inputs
from clipmill.tasks.segment.output import SegmentOutput
from clipmill.tasks.train.output import TrainOutput
from clipmill.tasks.vocabulary.output import VocabularyOutput

PAGE = "report.html"


class Report(JobStage[Inputs]):
    name = "report"
    unit = "file"
    version = 3
    exports = (PAGE,)

    ingest: IngestOutput
    download: DownloadOutput
    segment: SegmentOutput
    frames: FramesOutput
    captions: CaptionsOutput
    vocabulary: VocabularyOutput
    balance: BalanceOutput
    features: FeaturesOutput
    audit: AuditOutput
    train: TrainOutput
    timelines: TimelinesOutput
    evaluate: EvaluateOutput

    def inputs(self, job: str) -> Inputs:
        earlier = [o for o in vars(self).values() if isinstance(o, Output) and o is not self.output]
        settings = {k: v for output in earlier for k, v in output.settings.keyed_values().items()}
        per_clip = (output for output in earlier if isinstance(output, ClipOutput))
        return Inputs(
            clipmill=version("clipmill"),
            settings={k: _without_folders(v) for k, v in settings.items() if v not in (None, [])},
            notes=[note for output in earlier for note in output.notes],
            clips=self.segment.clips,
            frames={i: self.frames.row(i) for i in self.segment.rows_in(self.features)},
            failures=failure_table({output.stage: output.failures for output in per_clip}),
            classes=self.balance.file("classes.parquet"),
            captions=self.captions.file("captions.parquet"),
            spelling=self.captions.file("spelling.parquet"),
            vocabulary=self.vocabulary.file("vocabulary.parquet"),
            unknown_words=self.vocabulary.file("unknown_words.parquet"),
            audit=self.audit.file("audit.parquet"),
            history=self.train.files("history.parquet"),
            learning_curves=self.train.files("learning_curve.parquet"),
            metrics=self.evaluate.files("metrics.parquet"),
            predictions=self.evaluate.files("predictions.parquet"),
            class_metrics=self.evaluate.files("class_metrics.parquet"),
            event_metrics=self.evaluate.files("event_metrics.parquet"),
        )

    @staticmethod
    def compute(inputs: Inputs, job: Job) -> None:
        with import_lock:
            from clipmill.tasks.report.page import render

        (job.folder / PAGE).write_text(render(inputs), encoding="utf-8")


def _without_folders(value: Any) -> Any:
    """The page is meant to be shared, so it shows only the last part of a path."""
    if isinstance(value, list):
        return [_without_folders(item) for item in value]
    return Path(value).name if isinstance(value, str) and Path(value).is_absolute() else value
