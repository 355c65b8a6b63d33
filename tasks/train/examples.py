"""Which clips, labels and captions a model learns from and is scored on."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import pandas as pd

from clipmill.engine.errors import InputError
from clipmill.engine.run import Run
from clipmill.models.backbones.catalogue import BACKBONES
from clipmill.models.catalogue import MODELS, PIXELS
from clipmill.storage.shards import Row
from clipmill.tasks.balance.leaks import left_out

NO_CLASS = -1
NO_CAPTIONS = pd.DataFrame(columns=["clip_id", "raw", "text", "learned"]).astype({"learned": bool})


@dataclass(frozen=True)
class Examples:
    clips: pd.DataFrame  # clip_id, split, key, class_id, weight, copies; in id order
    captions: pd.DataFrame  # clip_id, raw, text, learned
    classes: list[str]
    rows: dict[str, Row]  # by clip id, of the stage that the model reads
    layers: list[str]  # what it reads of them

    def within(self, splits: Collection[str]) -> Examples:
        clips = self.clips[self.clips["split"].isin(splits)].reset_index(drop=True)
        captions = self.captions[self.captions["clip_id"].isin(clips["clip_id"])]
        return replace(self, clips=clips, captions=captions)

    def lessons(self) -> pd.DataFrame:
        return self.captions[self.captions["learned"]]

    def clip_rows(self) -> list[Row]:
        return [self.rows[clip_id] for clip_id in self.clips["clip_id"]]


def layers_for(run: Run, model: str) -> list[str]:
    features, reads = run.settings.features, MODELS[model].reads
    stored = features.layers() | {PIXELS: [PIXELS]}
    if found := [stored[name] for name in reads if name in stored]:
        return found[0]
    others = [name for name, spec in BACKBONES.items() if reads[0] in spec.layers]
    raise InputError(
        f"The {model} model reads {reads[0]}, a layer that {', '.join(features.backbone)} lacks. "
        f"Take {model} out of train.models, or add {' or '.join(others)} to features.backbone."
    )


def examples_for(run: Run, model: str, *, pretrain: bool = False) -> Examples:
    """Return a model's usable clips in all splits: none, if there is nothing it could learn.

    Only what the model needs is read, so `plan` sees that a caption fix leaves classifiers alone.
    """
    return run.once(("examples", model, pretrain), lambda: _select(run, model, pretrain))


def _select(run: Run, model: str, pretrain: bool) -> Examples:
    spec, listed = MODELS[model], run.table("ingest", "clips")
    layers = layers_for(run, model)
    rows = run.rows("frames" if layers == [PIXELS] else "features")
    usable = (listed["pretrain"] == pretrain) & listed["clip_id"].isin(list(rows))
    usable &= ~listed["clip_id"].isin(list(left_out(run)))
    clips = listed.loc[usable, ["clip_id", "split"]]
    clips["key"] = [rows[clip_id].entry.key for clip_id in clips["clip_id"]]
    training = clips["clip_id"][clips["split"] == "train"]

    captions = NO_CAPTIONS
    if spec.captions and len(run.table("vocabulary", "vocabulary")):
        written = run.table("captions", "captions")
        written = written[written["clip_id"].isin(clips["clip_id"])]
        has_text = written["text"] != ""
        english = written["english"][has_text & written["clip_id"].isin(training)]
        if len(english):
            # Only English is learned, unless most training captions are in another language.
            learned = has_text & written["english"] if english.mean() > 0.5 else has_text
            captions = written.assign(learned=learned)[NO_CAPTIONS.columns]
    if spec.captions and captions.empty:
        clips = clips[:0]

    classes: list[str] = []
    unlabelled = {"class_id": NO_CLASS, "weight": 0.0, "copies": 0}
    if spec.classifies and not pretrain:
        table = run.table("balance", "classes")
        classes = list(table["label"][table["class_id"] >= 0])
    if len(classes) > 1:
        labels = run.table("balance", "balance")[["clip_id", *unlabelled]]
        clips = clips.merge(labels, how="left").fillna(unlabelled)
        clips = clips.astype({"class_id": int, "copies": int})
    else:
        clips, classes = clips.assign(**unlabelled), []
    clips = clips[(clips["class_id"] != NO_CLASS) | clips["clip_id"].isin(captions["clip_id"])]
    return Examples(clips.reset_index(drop=True), captions, classes, rows, layers)
