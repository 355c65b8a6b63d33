"""The labels of clips: one spelling for each class, and one label a clip or several."""

from collections import Counter, defaultdict

import pandas as pd

from clipmill.engine.wording import counted, some
from clipmill.tasks.ingest.records import Clip, plain_label


def merge_labels(clips: list[Clip], notes: list[str]) -> None:
    """Give every clip its `labels`, and also a `label` if it has exactly one."""
    given = [(clip.label,) if clip.label else clip.labels or () for clip in clips]
    spellings = _common_spellings(Counter(label for labels in given for label in labels), notes)
    merged = {
        labels: tuple(dict.fromkeys(filter(None, map(spellings.get, labels))))
        for labels in set(given)
    }
    for clip, labels in zip(clips, map(merged.__getitem__, given), strict=True):
        clip.labels, clip.label = labels, labels[0] if len(labels) == 1 else None
    if spellings and (blank := [c.where for c in clips if not c.labels and not c.pretrain]):
        notes.append(f"No label for {counted(len(blank), 'clip')}: {some(blank)}.")
    if several := sum(1 for clip in clips if clip.labels and not clip.label):
        notes.append(
            f"Found several labels on {counted(several, 'clip')}, so classifiers decide on each "
            "class separately and are scored by mAP."
        )


def spell_as(merged: list[Clip], others: list[Clip]) -> None:
    """Spell the `labels` of further clips as the merged ones do, and set their `label`."""
    known = {plain_label(label): label for clip in merged if others for label in clip.labels or ()}
    for clip in others:
        labels = dict.fromkeys(
            known.setdefault(plain_label(each), each) for each in clip.labels or ()
        )
        clip.labels, clip.label = tuple(labels), next(iter(labels)) if len(labels) == 1 else None


def _common_spellings(counts: Counter[str], notes: list[str]) -> dict[str, str]:
    """Labels that differ only in case or spacing take their most common spelling."""
    classes = defaultdict(list)
    for label in counts:
        classes[plain_label(label)].append(label)
    chosen = {
        label: max(spellings, key=lambda spelling: (counts[spelling], spelling)).strip()
        for spellings in classes.values()
        for label in spellings
    }
    if merged := sorted(f"{old!r} as {new!r}" for old, new in chosen.items() if old != new):
        notes.append(f"Read {counted(len(merged), 'label')} in another spelling: {some(merged)}.")
    return chosen


def is_multi_label(clips: pd.DataFrame) -> bool:
    """Say whether any clip has several labels. Tables of earlier releases lack the column."""
    return "labels" in clips and any(len(labels) > 1 for labels in clips["labels"])


def label_rows(clips: pd.DataFrame) -> pd.DataFrame:
    """Repeat each clip's row for each of its labels, as `label`. Unlabelled clips get no row."""
    if is_multi_label(clips):
        clips = clips.assign(label=clips["labels"]).explode("label").astype({"label": "str"})
    return clips.dropna(subset="label", ignore_index=True)
