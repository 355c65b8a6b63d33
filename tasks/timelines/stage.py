"""The timelines stage."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

import pandas as pd

from clipmill.engine.output import Failure
from clipmill.engine.section import Sections
from clipmill.engine.stage import ClipStage, Context, Cost, Result, import_lock
from clipmill.engine.wording import counted
from clipmill.tasks.download.output import DownloadOutput
from clipmill.tasks.download.video_file import VideoFile
from clipmill.tasks.evaluate.recordings import held_out_recordings
from clipmill.tasks.evaluate.timelines import TimelinesOutput
from clipmill.tasks.features import loaded
from clipmill.tasks.features.sources import extractions
from clipmill.tasks.ingest.output import IngestOutput
from clipmill.tasks.ingest.settings import DataSettings
from clipmill.tasks.predict.inputs import TrainedModel
from clipmill.tasks.timelines.inputs import Classifiers
from clipmill.tasks.train.output import TrainOutput


class Timelines(ClipStage[VideoFile, Classifiers]):
    """It is told nothing of a recording's events, so their times cannot help it."""

    name = "timelines"
    unit = "video"
    subject = "video"
    tables = ("spans",)
    sort_by = ("model", "clip_id", "start", "label")
    batch_size = 4
    may_be_empty = True

    ingest: IngestOutput
    download: DownloadOutput
    train: TrainOutput
    output: TimelinesOutput

    @classmethod
    def is_idle(cls, settings: Sections) -> bool:
        return not settings.of(DataSettings).background

    @cached_property
    def _held_out(self) -> dict[str, str]:
        return held_out_recordings(self.ingest)

    def parts(self) -> dict[str, Classifiers]:
        selection = self.train.selection
        names = [name for name in selection.trainable() if selection.examples(name).classes]
        models = [TrainedModel.of(self.train, name) for name in sorted(names)]
        read = {layer.backbone for model in models for layer in model.layers}
        known = extractions(selection.features.settings, self.context.store)
        backbones = [extraction for name, extraction in known.items() if name in read]
        classifiers = Classifiers(models, selection.frames.settings, backbones)
        return {self.name: classifiers} if models else {}

    def clips_from(self, finished: Iterable[str]) -> Iterable[str]:
        return [clip_id for clip_id in finished if clip_id in self._held_out]

    def inputs(self, clip_id: str) -> VideoFile:
        return self.download.video_file(clip_id)

    @staticmethod
    def compute(
        batch: Sequence[VideoFile], shared: Classifiers, context: Context
    ) -> Iterator[Result | Failure]:
        with import_lock:
            from clipmill.tasks.timelines.rows import timeline_rows

        return timeline_rows(batch, shared, context.device)

    def workers(self) -> int:
        """The backbone uses every core by itself."""
        return 1

    def release(self) -> None:
        loaded.release()

    def other_tables(self) -> dict[str, pd.DataFrame]:
        return {"spans": self.output.spans}

    def notes(self) -> list[str]:
        mixed = [
            recording
            for recording, events in self.ingest.recordings.items()
            if recording not in self._held_out
            and any(e.split not in ("train", None) for e in events)
        ]
        note = (
            f"Events are not scored in {counted(len(mixed), 'recording')} with clips in several "
            'splits. To keep each recording in one, set data.split = "by-source".'
        )
        return [note] if mixed else []

    def cost(self, shared: Classifiers) -> Cost:
        return Cost(1 + 300 * sum(each.spec.seconds for each in shared.backbones), 5000)
