"""The train stage."""

from collections import defaultdict
from functools import cached_property
from statistics import median

from clipmill.engine.keys import merge
from clipmill.engine.stage import Cost, Job, JobStage, import_lock
from clipmill.models.catalogue import ModelSpec
from clipmill.tasks.balance.output import BalanceOutput
from clipmill.tasks.captions.output import CaptionsOutput
from clipmill.tasks.features import loaded
from clipmill.tasks.features.output import FeaturesOutput
from clipmill.tasks.features.sources import extractions
from clipmill.tasks.frames.output import FramesOutput
from clipmill.tasks.ingest.output import IngestOutput
from clipmill.tasks.segment.output import SegmentOutput
from clipmill.tasks.train.examples import UNLABELLED, Selection
from clipmill.tasks.train.inputs import Inputs
from clipmill.tasks.train.named_classes import unnamed_label_notes
from clipmill.tasks.train.output import WEIGHTS_FILE, TrainOutput
from clipmill.tasks.train.recipe import recipe_for
from clipmill.tasks.train.settings import TrainSettings
from clipmill.tasks.vocabulary.output import VocabularyOutput

PRETRAIN = "-pretrain"


def _need(spec: ModelSpec) -> str:
    if spec.reads_names:
        return "It needs the names of at least two classes, in data.classes."
    if spec.retrieves:
        return "It needs usable training clips with captions (data.captions)."
    if spec.captions:
        return "A captioner needs training clips with captions (data.captions) that have vectors."
    return "A classifier needs usable training clips of at least two classes."


class Train(JobStage[Inputs]):
    name = "train"
    version = 4
    unit = "model"
    tables = ("history", "learning_curve")

    settings: TrainSettings
    ingest: IngestOutput
    segment: SegmentOutput
    frames: FramesOutput
    features: FeaturesOutput
    captions: CaptionsOutput
    vocabulary: VocabularyOutput
    balance: BalanceOutput
    output: TrainOutput

    def __post_init__(self) -> None:
        clips = self.ingest, self.segment, self.frames, self.features
        lessons = self.captions, self.vocabulary, self.balance
        self._selection = self.output.selection = Selection(self.settings, *clips, *lessons)

    @cached_property
    def _pretrained(self) -> list[str]:
        """The models that first learn from the pre-training images, in a job of their own."""
        return self._selection.trainable(pretrain=True)

    def check(self) -> None:
        for model in self.settings.models:
            self._selection.layer_name(model)

    def waits_for_all_clips(self) -> str | None:
        advice = "To go on without them, set train.allow_partial=true."
        return None if self.settings.allow_partial else advice

    def jobs(self) -> list[list[str]]:
        self.check()
        models = self._selection.trainable()
        return [[model + PRETRAIN for model in models if model in self._pretrained], models]

    def inputs(self, job: str) -> Inputs:
        model = job.removesuffix(PRETRAIN)
        spec, stored = self.settings.spec(model), self._selection.stored(model)
        examples = self._selection.examples(model, pretrain=job != model)
        examples = examples.within(["train", "validate"])
        backbones = extractions(self.features.settings, self.context.store)
        read = [backbones[layer.backbone] for layer in stored.layers if layer.backbone]
        pretrained, timed = job in self._pretrained, examples.within(["train"]).clip_ids
        if not timed:  # A model that has only names takes the length of clips without labels.
            clips = self.segment.clips.query("split != 'test'")["clip_id"]
            timed = list(stored.rows[0].keys() & set(clips))
        captions = examples.learned_captions()[["clip_id", "text"]]
        return Inputs(
            model=model,
            plugin=self.settings.registered(model).plugin.digest,
            spec=spec,
            recipe=recipe_for(model, self.settings, len(examples.within(["train"]).clips)),
            clips=examples.clips[["clip_id", "split"]],
            labels=examples.clips[list(UNLABELLED)],
            label_sets=examples.label_sets,
            classes=examples.classes,
            descriptions=list(self._selection.descriptions.values()) if spec.reads_names else None,
            recordings=self._recordings(examples.within(["validate"]).clip_ids),
            clip_seconds=self._median_seconds(timed),
            features=stored.only(examples.clip_ids),
            extraction=merge(map(self.hasher.describe, [self.frames.settings, *read])),
            backbones=[extraction.source for extraction in read],
            captions=captions if spec.learns_from_captions else None,
            vocabulary=self.vocabulary.file("vocabulary.parquet") if spec.captions else None,
            pretraining=self.output.file(WEIGHTS_FILE, job + PRETRAIN) if pretrained else None,
        )

    def _median_seconds(self, clip_ids: list[str]) -> float | None:
        durations = [self.frames.row(clip_id).entry.info["duration"] for clip_id in clip_ids]
        timed = list(filter(None, durations))  # Stills and folders of frames have no length.
        return round(median(timed), 3) if timed else None

    def _recordings(self, clip_ids: list[str]) -> list[int]:
        """Number the clips' sources, so that a source under a new name trains nothing again."""
        sources = self.segment.clips.set_index("clip_id")["source"]
        return list(map(int, sources[clip_ids].factorize()[0]))

    @staticmethod
    def compute(inputs: Inputs, job: Job) -> None:
        with import_lock:
            from clipmill.tasks.train.job import train_model

        loaded.release()  # A Dask worker is not told when the features are done.
        train_model(inputs, job)

    def notes(self) -> list[str]:
        trained, skipped = self._selection.trainable(), defaultdict(list)
        for model in self.settings.models:
            if model not in trained:
                skipped[_need(self.settings.spec(model))].append(model)
        notes = [f"Not trained: {', '.join(models)}. {need}" for need, models in skipped.items()]
        in_epochs = [model for model in trained if not self.settings.spec(model).reads_names]
        splits = {model: self._selection.examples(model).clips["split"] for model in in_epochs}
        if blind := [model for model in in_epochs if "validate" not in set(splits[model])]:
            notes.append(f"No usable clip validates {', '.join(blind)}, so the last epoch is kept.")
        if self.ingest.settings.classes and in_epochs == trained:
            notes.append("No model reads data.classes. Add zero-shot to train.models.")
        elif self.ingest.settings.classes:
            notes += unnamed_label_notes(self.ingest.labels, self._selection.descriptions)
        return notes

    def cost(self) -> Cost:
        return Cost(5 + len(self.ingest.clips) / 30, 50 * 10**6)
