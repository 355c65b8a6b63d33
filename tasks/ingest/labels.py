"""One spelling for each class."""

import unicodedata
from collections import Counter, defaultdict

from clipmill.engine.wording import counted, some
from clipmill.tasks.ingest.records import Clip


def merge_labels(clips: list[Clip], notes: list[str]) -> None:
    """Labels that differ only in case or spacing take their most common spelling."""
    counts = Counter(clip.label for clip in clips if clip.label)
    classes = defaultdict(list)
    for label in counts:
        classes[" ".join(unicodedata.normalize("NFC", label).casefold().split())].append(label)
    chosen = {
        label: max(spellings, key=lambda spelling: (counts[spelling], spelling)).strip()
        for spellings in classes.values()
        for label in spellings
    }
    for clip in clips:
        clip.label = chosen.get(clip.label or "") or None
    if merged := sorted(f"{old!r} as {new!r}" for old, new in chosen.items() if old != new):
        notes.append(f"Read {counted(len(merged), 'label')} in another spelling: {some(merged)}.")
    if counts and (blank := [clip.where for clip in clips if not clip.label and not clip.pretrain]):
        notes.append(f"No label for {counted(len(blank), 'clip')}: {some(blank)}.")
