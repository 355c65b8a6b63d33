"""Which clips, labels and captions a model learns from and is scored on."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clipmill.engine.errors import InputError
from clipmill.engine.output import PendingError
from clipmill.models.catalogue import CLIP, PIXELS
from clipmill.tasks.balance.leaks import held_out_copies
from clipmill.tasks.balance.output import BalanceOutput
from clipmill.tasks.captions.output import CaptionsOutput
from clipmill.tasks.features.arrays import Layer, StoredLayers
from clipmill.tasks.features.output import FeaturesOutput
from clipmill.tasks.features.settings import CLIP_ADVICE
from clipmill.tasks.frames.output import FramesOutput
from clipmill.tasks.ingest.labels import is_multi_label
from clipmill.tasks.ingest.output import IngestOutput
from clipmill.tasks.segment.output import SegmentOutput
from clipmill.tasks.segment.pieces import inherited
from clipmill.tasks.train.named_classes import labels_among, spelled_as
from clipmill.tasks.train.settings import TrainSettings
from clipmill.tasks.vocabulary.output import VocabularyOutput

NO_CLASS = -1
UNLABELLED = {"class_id": NO_CLASS, "weight": 0.0, "copies": 0}
NO_CAPTIONS = pd.DataFrame(columns=["clip_id", "raw", "text", "learned"]).astype({"learned": bool})


@dataclass(frozen=True)
class Examples:
    clips: pd.DataFrame  # clip_id, split, class_id, weight, copies; in id order
    captions: pd.DataFrame  # clip_id, raw, text, learned
    classes: list[str]
    label_sets: pd.DataFrame | None = None
    """With several labels a clip, a clip_id and class_id for each. `clips` then has no class."""

    def within(self, splits: Collection[str]) -> Examples:
        return self.only(self.clips["clip_id"][self.clips["split"].isin(splits)])

    def only(self, clip_ids: Iterable[str]) -> Examples:
        clips = self.clips[self.clips["clip_id"].isin(clip_ids)].reset_index(drop=True)
        captions = self.captions[self.captions["clip_id"].isin(clips["clip_id"])]
        sets = self.label_sets
        sets = None if sets is None else sets[sets["clip_id"].isin(clips["clip_id"])]
        return replace(self, clips=clips, captions=captions, label_sets=sets)

    def labelled(self) -> Examples:
        """Keep the clips that count in the class loss and the class scores."""
        return replace(self, clips=self.clips[self.clips["weight"] > 0])

    def label_matrix(self) -> NDArray[np.bool_]:
        """Return `label_sets` as [clips, classes] of flags."""
        pairs = self.label_sets
        assert pairs is not None
        rows = pd.Index(self.clips["clip_id"]).get_indexer(pd.Index(pairs["clip_id"]))
        columns = pairs["class_id"].to_numpy()
        known = (rows >= 0) & (columns != NO_CLASS)
        matrix = np.zeros((len(self.clips), len(self.classes)), bool)
        matrix[rows[known], columns[known]] = True
        return matrix

    def learned_captions(self) -> pd.DataFrame:
        return self.captions[self.captions["learned"]]

    @property
    def clip_ids(self) -> list[str]:
        return list(self.clips["clip_id"])


@dataclass
class Selection:
    """It reads only what a model needs, so `plan` sees that a caption fix spares classifiers."""

    settings: TrainSettings
    ingest: IngestOutput
    segment: SegmentOutput
    frames: FramesOutput
    features: FeaturesOutput
    captions: CaptionsOutput
    vocabulary: VocabularyOutput
    balance: BalanceOutput
    _selected: dict[tuple[str, bool], Examples] = field(default_factory=dict)

    def trainable(self, *, pretrain: bool = False) -> list[str]:
        """Return the requested models that have something to learn, or may have after a run."""
        has_labels = len(self.ingest.labels) > 1
        has_captions = (self.ingest.table("raw_captions")["pretrain"] == pretrain).any()

        def can_learn(model: str) -> bool:
            spec = self.settings.spec(model)
            if pretrain and not spec.captions:
                return False
            if spec.reads_names:
                return has_labels or bool(self.ingest.settings.classes)
            if not (has_captions if spec.learns_from_captions else has_labels):
                return False
            try:
                return not self.examples(model, pretrain=pretrain).clips.empty
            except PendingError:
                return True

        return list(filter(can_learn, dict.fromkeys(self.settings.models)))

    def layer_name(self, model: str) -> str:
        """Return the first of the layers that a model can read which the workspace has."""
        features, reads = self.features.settings, self.settings.spec(model).reads
        if CLIP in reads:
            if features.clip_backbone is None:
                raise InputError(f"The {model} model needs a CLIP backbone. {CLIP_ADVICE}")
            return features.clip_backbone
        if found := [name for name in reads if name in (PIXELS, *features.layers())]:
            return found[0]
        others = [name for name in features.registered if reads[0] in features.spec(name).layers]
        raise InputError(
            f"The {model} model reads {reads[0]}, a layer that {', '.join(features.backbone)} "
            f"lacks. Take {model} out of train.models, or add "
            f"{' or '.join(others) or 'a backbone that has it'} to features.backbone."
        )

    def stored(self, model: str) -> StoredLayers:
        """Return what a model reads of each clip: features, or the frames themselves."""
        if (name := self.layer_name(model)) == PIXELS:
            pixels = Layer(PIXELS, "", (), sparse=False)
            return StoredLayers([pixels], [self.segment.rows_in(self.frames)])
        return self.features.stored(name, among=self.segment.clip_ids)

    def examples(self, model: str, *, pretrain: bool = False) -> Examples:
        """Return a model's usable clips in all splits: none, if there is nothing it could learn."""
        if (model, pretrain) not in self._selected:
            self._selected[model, pretrain] = self._select(model, pretrain)
        return self._selected[model, pretrain]

    @cached_property
    def descriptions(self) -> dict[str, list[str]]:
        """The classes of a model that reads names: `data.classes`, or else the labels."""
        if named := self.ingest.settings.classes:
            return spelled_as(self.ingest.labels, named)
        kept = self.balance.classes() if self.balance.settings.classes != "all" else []
        return {label: [label] for label in (kept if len(kept) > 1 else self.ingest.labels)}

    @cached_property
    def _copies(self) -> set[str]:
        return set(held_out_copies(self.segment.clips, self.segment.rows_in(self.frames)))

    def _select(self, model: str, pretrain: bool) -> Examples:
        spec = self.settings.spec(model)
        listed, usable = self.segment.clips, self.stored(model).rows[0].keys() - self._copies
        wanted = listed["clip_id"].isin(list(usable)) & (listed["pretrain"] == pretrain)
        clips = listed.loc[wanted, ["clip_id", "split"]]
        captions = self._captions_of(clips) if spec.captions else NO_CAPTIONS
        captions = self._queries_of(clips) if spec.retrieves else captions
        if spec.learns_from_captions and captions.empty:
            clips = clips[:0]
        classes = self.balance.classes() if spec.classifies and not pretrain else []
        classes = list(self.descriptions) if spec.reads_names else classes
        multi_label, label_sets = bool(classes) and is_multi_label(listed), None
        if multi_label or len(classes) > 1:
            labels = self.balance.table("balance")
            if spec.reads_names:
                labels = labels_among(classes, listed, labels)
                # With several labels, a clip in none of the classes is an example against each.
                labels = labels if multi_label else labels[labels["class_id"] != NO_CLASS]
            labels = labels[["clip_id", *UNLABELLED]]
            if multi_label:
                label_sets = labels[["clip_id", "class_id"]].sort_values(["clip_id", "class_id"])
                labels = labels.drop_duplicates("clip_id").assign(class_id=NO_CLASS)
            clips = clips.merge(labels, how="left").fillna(UNLABELLED)
            clips = clips.astype({"class_id": int, "copies": int})
        else:
            clips, classes = clips.assign(**UNLABELLED), []
        clips = clips[(clips["weight"] > 0) | clips["clip_id"].isin(captions["clip_id"])]
        return Examples(clips.reset_index(drop=True), captions, classes, label_sets)

    def _queries_of(self, clips: pd.DataFrame) -> pd.DataFrame:
        """CLIP reads captions as they were written, as it will read queries."""
        written = inherited(self.ingest.table("raw_captions"), self.segment.clips)
        written = written[["clip_id", "raw"]].merge(clips)
        if not (written["split"] == "train").any():
            return NO_CAPTIONS
        return written.assign(text=written["raw"], learned=True)[NO_CAPTIONS.columns]

    def _captions_of(self, clips: pd.DataFrame) -> pd.DataFrame:
        if self.vocabulary.table("vocabulary").empty:
            return NO_CAPTIONS
        written = inherited(self.captions.table("captions"), self.segment.clips)
        written = written[written["clip_id"].isin(clips["clip_id"])]
        has_text = written["text"] != ""
        english = written["english"][has_text & (written["split"] == "train")]
        if english.empty:
            return NO_CAPTIONS
        # Only English is learned, unless most training captions are in another language.
        learned = has_text & written["english"] if english.mean() > 0.5 else has_text
        return written.assign(learned=learned)[NO_CAPTIONS.columns]
