"""The audit's two jobs: one looks at the pictures, and one weighs labels and captions too."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from clipmill.models.catalogue import EMBEDDING
from clipmill.tasks.audit.captions import misfits
from clipmill.tasks.audit.findings import Finding, as_table, suggestions
from clipmill.tasks.audit.labels import wrong_labels
from clipmill.tasks.audit.pictures import copies, survey
from clipmill.tasks.audit.stage import PAGE, PICTURES, SUGGESTIONS, audited
from clipmill.tasks.audit.vectors import Vectors, caption_vectors, clip_vectors, unit
from clipmill.tasks.ingest.folders import IMAGE_SUFFIXES, suffix
from clipmill.tasks.report.audit import render
from clipmill.tasks.run import Run

# Of two copies, so that scores keep their clips.
KEPT_FIRST = {"test": 0, "validate": 1, "train": 2}


def look(run: Run, folder: Path) -> None:
    clip_ids, frames, features = audited(run).index, run.rows("frames"), run.rows("features")
    layers = run.settings.features.layers()[EMBEDDING]
    vectors = clip_vectors([features[clip_id] for clip_id in clip_ids], layers)
    states, sketches = survey([frames[clip_id] for clip_id in clip_ids])
    np.save(folder / "vectors.npy", vectors.astype(np.float16))
    states.to_parquet(folder / "states.parquet")
    copies(sketches, vectors).to_parquet(folder / "copies.parquet")


def judge(run: Run, folder: Path) -> None:
    clips, seen = audited(run), run.bundle("audit", PICTURES).folder
    states = pd.read_parquet(seen / "states.parquet").set_index(clips.index)
    black = states["black"] > 0.5
    vectors = np.load(seen / "vectors.npy").astype(np.float32)
    # A model's opinion must not shape the test split, on which that kind of model is scored.
    learned = ((clips["split"] != "test") & ~black).to_numpy()
    findings = [
        *_copies(pd.read_parquet(seen / "copies.parquet"), clips.assign(black=black)),
        *_spoilt(states.assign(is_black=black, path=clips["path"].fillna(""))),
        *_disbelieved(run, clips[learned], vectors[learned]),
    ]
    table = as_table(findings, clips["split"])
    table.to_parquet(folder / "audit.parquet", index=False)
    suggestions(table).to_csv(folder / SUGGESTIONS, index=False, encoding="utf-8-sig")
    (folder / PAGE).write_text(render(run, table), encoding="utf-8")


def _copies(pairs: pd.DataFrame, clips: pd.DataFrame) -> Iterator[Finding]:
    splits, black = clips["split"].to_dict(), clips["black"].to_numpy()
    for one, other, same, cosine in pairs.itertuples(index=False):
        if black[one] or black[other]:
            continue
        kept, copy = sorted(clips.index[[other, one]], key=lambda i: KEPT_FIRST[splits[i]])
        across = splits[kept] != splits[copy]
        reason = f"{'the same pictures as' if same else 'very like'} {kept} ({splits[kept]})"
        fix = ("drop", copy, "") if same else ()
        found = Finding("duplicate", copy, 4 * across + 2 * same + cosine, reason, *fix)
        yield found._replace(other=kept)


def _spoilt(states: pd.DataFrame) -> Iterator[Finding]:
    spoilt = states[states["is_black"] | states["frozen"]]
    for clip_id, black, _, is_black, path in spoilt.itertuples():
        if is_black:
            fix = ("drop", clip_id, "") if black == 1 else ()
            yield Finding("black", clip_id, black, f"{black:.0%} of its frames are black", *fix)
        elif suffix(path) not in IMAGE_SUFFIXES:
            yield Finding("frozen", clip_id, 1.0, "all its frames are alike", "drop", clip_id, "")


def _disbelieved(run: Run, clips: pd.DataFrame, pictures: Vectors) -> Iterator[Finding]:
    captions = run.table("captions", "captions")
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
    settled = set(run.table("ingest", "corrections").query("change == 'label'")["clip_id"])
    listed = run.table("ingest", "clips").query("split != 'test'")
    yield from wrong_labels(clips[labelled], evidence[labelled], listed, settled)
