"""The evaluate stage."""

from clipmill.engine.stage import Cost, Job, JobStage, import_lock
from clipmill.tasks.evaluate.headline import headline
from clipmill.tasks.evaluate.inputs import HELD_OUT, Coverage, Inputs, Recordings
from clipmill.tasks.evaluate.meteor import meteor_available
from clipmill.tasks.evaluate.output import EvaluateOutput
from clipmill.tasks.evaluate.recordings import true_events
from clipmill.tasks.evaluate.settings import EvaluateSettings
from clipmill.tasks.evaluate.timelines import TimelinesOutput
from clipmill.tasks.features.sources import Source, extractions
from clipmill.tasks.frames.output import FramesOutput
from clipmill.tasks.ingest.output import IngestOutput
from clipmill.tasks.segment.output import SegmentOutput
from clipmill.tasks.segment.pieces import inherited
from clipmill.tasks.train.examples import Examples
from clipmill.tasks.train.output import CARD_FILE, WEIGHTS_FILE, TrainOutput

CHANGES = {"class": ["drop", "label"], "caption": ["drop", "caption"]}  # that can move its score


class Evaluate(JobStage[Inputs]):
    name = "evaluate"
    version = 3
    unit = "model"
    tables = ("predictions", "metrics", "class_metrics", "event_metrics")

    settings: EvaluateSettings
    ingest: IngestOutput
    segment: SegmentOutput
    frames: FramesOutput
    train: TrainOutput
    timelines: TimelinesOutput
    output: EvaluateOutput

    def jobs(self) -> list[list[str]]:
        return [self.train.selection.trainable()]

    def inputs(self, job: str) -> Inputs:
        model = [self.train.file(name, job) for name in (CARD_FILE, WEIGHTS_FILE)]
        selection, registered = self.train.selection, self.train.settings.registered(job)
        examples, settings = selection.examples(job), None
        if registered.spec.captions:
            meteor = self.settings.meteor and meteor_available()
            settings = self.settings.model_copy(update={"meteor": meteor})
        return Inputs(
            model=model,
            plugin=registered.plugin.digest,
            spec=registered.spec,
            clips=examples.clips,
            label_sets=examples.label_sets,
            captions=examples.captions,
            features=selection.stored(job).only(examples.within(HELD_OUT).clip_ids),
            frames={i: self.frames.row(i) for i in examples.within(["train", "test"]).clip_ids},
            recordings=self._recordings(job, examples.classes),
            coverage=self._coverage(examples),
            clip=self._clip_backbone(job) if registered.spec.retrieves else None,
            settings=settings,
        )

    def _recordings(self, model: str, classes: list[str]) -> Recordings | None:
        if not (classes and (seconds := self.timelines.seconds())):
            return None
        spans = self.timelines.spans.rename(columns={"clip_id": "recording"})
        own = spans[spans.pop("model") == model].reset_index(drop=True)
        return Recordings(true_events(self.ingest, classes), own, seconds)

    def _clip_backbone(self, job: str) -> Source:
        selection = self.train.selection
        backbones = extractions(selection.features.settings, self.context.store)
        return backbones[selection.layer_name(job)].source

    def _coverage(self, examples: Examples) -> Coverage:
        clips, fixes = self.segment.clips.query("not pretrain"), self.segment.corrections
        eligible = {}
        if examples.label_sets is not None:
            eligible["class"] = clips["labels"].map(len) > 0
        elif examples.classes:
            eligible["class"] = clips["label"].isin(examples.classes)
        if len(examples.captions):
            captioned = inherited(self.ingest.table("raw_captions"), clips)["clip_id"]
            eligible["caption"] = clips["clip_id"].isin(captioned)

        def count(task: str, split: str) -> dict[str, int]:
            corrected = fixes[(fixes["split"] == split) & fixes["change"].isin(CHANGES[task])]
            listed = int((clips["split"][eligible[task]] == split).sum())
            return {"listed": listed, "corrected": corrected["clip_id"].nunique()}

        return {task: {split: count(task, split) for split in HELD_OUT} for task in eligible}

    @staticmethod
    def compute(inputs: Inputs, job: Job) -> None:
        with import_lock:
            from clipmill.tasks.evaluate.job import evaluate_model

        evaluate_model(inputs, job)

    def scores(self) -> list[dict[str, str]]:
        metrics = self.output.metrics()
        return [] if metrics is None else headline(metrics)

    def notes(self) -> list[str]:
        if not self.ingest.settings.background or (metrics := self.output.metrics()) is None:
            return []
        events = metrics.query("metric == 'event_map' and split == 'validate'")
        note = (
            "No model finds the validation events better than guessing. Label more events, or try "
            'shorter clips, as with segment.by = "windows" and a small segment.seconds.'
        )
        return [note] if len(events) and (events["value"] <= events["baseline"]).all() else []

    def cost(self) -> Cost:
        return Cost(5, 10**5)
