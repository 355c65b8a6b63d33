"""The audit's two jobs: one looks at the pictures, and one weighs labels and captions too."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from clipmill.tasks.audit.captions import misfits
from clipmill.tasks.audit.copies import find_copies
from clipmill.tasks.audit.drops import MOSTLY, clip_findings
from clipmill.tasks.audit.findings import Finding, as_table, suggestions
from clipmill.tasks.audit.inputs import FindingInputs, PictureInputs
from clipmill.tasks.audit.label_sets import wrong_label_sets
from clipmill.tasks.audit.labels import wrong_labels
from clipmill.tasks.audit.output import PAGE, SUGGESTIONS
from clipmill.tasks.audit.page import render
from clipmill.tasks.audit.pictures import survey
from clipmill.tasks.audit.vectors import Vectors, caption_vectors, clip_vectors, unit
from clipmill.tasks.ingest.labels import is_multi_label


def examine_pictures(inputs: PictureInputs, folder: Path) -> None:
    frames = list(inputs.frames.values())
    vectors = clip_vectors(inputs.features, list(inputs.frames))
    with tempfile.TemporaryFile(dir=folder) as scratch:
        states, sketches = survey(frames, scratch)
        contents, blank = [row.digest for row in frames], (states["black"] == 1).to_numpy()
        groups, pairs = find_copies(sketches, contents, blank, vectors)
    np.save(folder / "vectors.npy", vectors.astype(np.float16))
    states.assign(group=groups).to_parquet(folder / "states.parquet")
    pairs.to_parquet(folder / "alike.parquet")


def write_findings(inputs: FindingInputs, folder: Path) -> None:
    clips, files = inputs.labels.set_index("clip_id").loc[list(inputs.frames)], inputs.pictures
    if multi_label := is_multi_label(inputs.labels):  # Copies must then agree on all their labels.
        clips["label"] = [" + ".join(sorted(labels)) or None for labels in clips["labels"]]
    states = clips.join(files["states.parquet"].read_table().set_index(clips.index))
    black = pd.Series(inputs.black_clips, dtype="str")
    states.loc[black.index, "group"] = states["group"][black.index].groupby(black).transform("min")
    vectors = np.load(files["vectors.npy"].path).astype(np.float32)
    # A model's opinion must not shape the test split, on which that kind of model is scored.
    learned = ((clips["split"] != "test") & (states["black"] <= MOSTLY)).to_numpy()
    findings = [
        *clip_findings(states, files["alike.parquet"].read_table()),
        *_label_and_caption_findings(inputs, clips[learned], vectors[learned], multi_label),
    ]
    table = as_table(findings, clips["split"])
    table.to_parquet(folder / "audit.parquet", index=False)
    suggestions(table).to_csv(folder / SUGGESTIONS, index=False, encoding="utf-8-sig")
    (folder / PAGE).write_text(render(inputs.frames, table), encoding="utf-8")


def _label_and_caption_findings(
    inputs: FindingInputs, clips: pd.DataFrame, pictures: Vectors, multi_label: bool
) -> Iterator[Finding]:
    captions = inputs.captions.read_table()
    captions = captions[captions["clip_id"].isin(clips.index)]
    rows = clips.index.get_indexer(pd.Index(captions["clip_id"]))
    captioned, owners = np.unique(rows, return_inverse=True)
    texts = caption_vectors(captions["text"], owners)
    topics = np.zeros((len(clips), texts.shape[1]), np.float32)
    np.add.at(topics, rows, texts)
    unfitting = list(misfits(captions, owners, texts, topics[captioned], pictures[captioned]))
    yield from unfitting

    # Captions that belong to another clip must not speak against this one's label.
    topics[clips.index.isin([f.clip_id for f in unfitting if f.kind == "captions"])] = 0
    evidence, labelled = np.hstack([pictures, unit(topics)]), clips["label"].notna().to_numpy()
    settled = set(inputs.corrections.query("change == 'label'")["clip_id"])
    if multi_label:
        yield from wrong_label_sets(clips["labels"][labelled], evidence[labelled], settled)
    else:
        listed = inputs.labels.query("split != 'test'")
        yield from wrong_labels(clips[labelled], evidence[labelled], listed, settled)
