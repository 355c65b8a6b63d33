"""The predict stage."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from clipmill.engine.output import Failure
from clipmill.engine.section import Sections
from clipmill.engine.stage import ClipStage, Context, Cost, Result, import_lock
from clipmill.tasks.evaluate.output import EvaluateOutput
from clipmill.tasks.features.output import FeaturesOutput
from clipmill.tasks.frames.output import FramesOutput
from clipmill.tasks.ingest.output import IngestOutput
from clipmill.tasks.ingest.settings import DataSettings
from clipmill.tasks.predict.choice import choose, validation_scores
from clipmill.tasks.predict.inputs import BestModels, ClipRows, TrainedModel
from clipmill.tasks.segment.output import SegmentOutput
from clipmill.tasks.train.output import TrainOutput


class Predict(ClipStage[ClipRows, BestModels]):
    name = "predict"
    subject = "features"
    may_be_empty = True

    ingest: IngestOutput
    segment: SegmentOutput
    frames: FramesOutput
    features: FeaturesOutput
    train: TrainOutput
    evaluate: EvaluateOutput

    @classmethod
    def is_idle(cls, settings: Sections) -> bool:
        return not settings.of(DataSettings).unlabelled

    @cached_property
    def _best(self) -> BestModels:
        """The models that `clipmill predict` takes too: the best on the validation split."""
        trained = {m: self.train.settings.spec(m) for m in self.train.selection.trainable()}
        chosen = choose(trained, (), validation_scores(self.evaluate.metrics()))
        classifier, captioner = (
            TrainedModel.of(self.train, name) if name else None for name in chosen
        )
        return BestModels(classifier, captioner, self.evaluate.settings if captioner else None)

    def parts(self) -> dict[str, BestModels]:
        return {self.name: self._best} if self._best.classifier or self._best.captioner else {}

    def clips_from(self, finished: Iterable[str]) -> Iterable[str]:
        unlabelled = self.ingest.unlabelled_clips
        return [clip_id for clip_id in finished if self.segment.listed_id(clip_id) in unlabelled]

    def inputs(self, clip_id: str) -> ClipRows | Failure:
        frames = self.frames.row(clip_id)
        if blank := frames.entry.info["blank"]:
            return Failure(f"there is nothing to see: every frame is {blank}")
        return {
            layer.name: self.features.row(clip_id, layer.backbone) if layer.backbone else frames
            for model in filter(None, (self._best.classifier, self._best.captioner))
            for layer in model.layers
        }

    @staticmethod
    def compute(
        batch: Sequence[ClipRows], shared: BestModels, context: Context
    ) -> Iterator[Result]:
        with import_lock:
            from clipmill.tasks.predict.rows import predict_rows

        return predict_rows(batch, shared, context.device)

    def notes(self) -> list[str]:
        if not self.parts():
            return [
                "No model is trained, so the clips of data.unlabelled have features but no "
                "prediction."
            ]
        folder = self.views.home / "tables" / self.name
        return [f"The predictions are in {folder}."] if self.output.finished else []

    def cost(self, shared: BestModels) -> Cost:
        return Cost(0.3 if shared.captioner else 0.005, 300)
