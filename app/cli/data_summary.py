"""What `init` prints about the lists that it has read."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from math import isnan
from typing import Any

import pandas as pd

from clipmill.cli import output
from clipmill.engine.wording import counted, some
from clipmill.tasks.ingest.dataset import Dataset
from clipmill.tasks.ingest.folders import root_folder
from clipmill.tasks.ingest.records import SPLIT_ORDER, UNLABELLED, Reading
from clipmill.tasks.ingest.settings import DataSettings

EXAMPLES = 3
CAPTION_CHARACTERS = 60


def print_summary(dataset: Dataset, settings: DataSettings) -> None:
    is_unlabelled = dataset.clips["split"] == UNLABELLED
    is_background = dataset.clips["clip_id"].isin(dataset.events["recording"])
    clips = dataset.clips[~(dataset.clips["pretrain"] | is_unlabelled | is_background)]
    captions = dataset.captions[~dataset.captions["pretrain"]]
    print(*_layouts(dataset.readings), sep="\n")
    classes = dataset.clips["labels"].explode().nunique()
    splits = Counter(clips["split"].tolist())
    output.print_lines(
        f"{counted(len(clips), 'clip')}, {counted(dataset.video_count, 'video')}, "
        f"{classes:,} {'class' if classes == 1 else 'classes'}, "
        f"{counted(len(captions), 'caption')}",
        "Splits: " + ", ".join(f"{splits[split]:,} {split}" for split in SPLIT_ORDER),
        _files(clips, settings),
        *_additions(settings, unlabelled=int(is_unlabelled.sum())),
    )
    output.print_table(_examples(clips, captions))
    output.print_lines(*dataset.notes)
    print()


def _additions(settings: DataSettings, unlabelled: int) -> Iterator[str]:
    if settings.background:
        yield f"The time between these clips is {settings.background!r}."
    if settings.unlabelled:
        yield f"Unlabelled: {counted(unlabelled, 'clip')}"


def _layouts(readings: list[Reading]) -> Iterator[str]:
    """Files that were read alike, as HMDB51's 51 lists are, share one entry."""
    alike = defaultdict(list)
    for reading in readings:
        alike[reading.layout, tuple(reading.roles.items())].append(reading.name)
    for (layout, roles), names in alike.items():
        yield f"Layout of {some(names)}: {layout}"
        yield from (f"  {role:<8} <- {column}" for role, column in roles)


def _files(clips: pd.DataFrame, settings: DataSettings) -> str:
    local = clips.dropna(subset="path")
    folders = {root: root_folder(settings, root) for root in local["root"].unique()}
    places = zip(local["root"].tolist(), local["path"].tolist(), strict=True)
    found = sum((folders[root] / path).exists() for root, path in places)
    # With data.videos, a link is fetched only if download.missing asks for that.
    linked = 0 if settings.videos else int((clips["path"].isna() & clips["url"].notna()).sum())
    missing = len(clips) - found - linked
    line = f"Clips' files: {found:,} found, {linked:,} to download, {missing:,} missing"
    is_elsewhere = len(local) and not found and not settings.videos
    return f"{line}. Set data.videos to their folder." if is_elsewhere else line


def _examples(clips: pd.DataFrame, captions: pd.DataFrame) -> list[dict[str, str]]:
    """Return evenly spaced clips, without the columns that none of them fills."""
    positions = sorted({len(clips) * number // EXAMPLES for number in range(EXAMPLES)})
    rows = [_example(clip, captions) for clip in clips.iloc[positions].to_dict("records")]
    filled = [name for name in rows[0] if any(row[name] for row in rows)]
    return [{name: row[name] for name in filled} for row in rows]


def _example(clip: dict[Any, Any], captions: pd.DataFrame) -> dict[str, str]:
    texts = captions["raw"][captions["clip_id"] == clip["clip_id"]]
    caption = " ".join(next(iter(texts), "").split())
    is_long = len(caption) > CAPTION_CHARACTERS
    return {
        "clip": clip["clip_id"],
        "video": next(clip[name] for name in ("path", "url", "source") if pd.notna(clip[name])),
        **{side: "" if isnan(clip[side]) else f"{clip[side]:g}" for side in ("start", "end")},
        "split": clip["split"],
        "label": "; ".join(clip["labels"]),
        "caption": caption[:CAPTION_CHARACTERS] + "..." * is_long,
    }
