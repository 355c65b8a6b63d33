"""The user's lists, captions and corrections as tables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path

import pandas as pd
import pyarrow as pa

from clipmill.engine.errors import InputError
from clipmill.engine.wording import counted, some
from clipmill.tasks.ingest.captions import attach, number
from clipmill.tasks.ingest.corrections import read_corrections
from clipmill.tasks.ingest.events import Recordings
from clipmill.tasks.ingest.labels import merge_labels, spell_as
from clipmill.tasks.ingest.link_secrets import without_secrets
from clipmill.tasks.ingest.lists import read_captions, read_lists
from clipmill.tasks.ingest.locate import find_cut_clips, set_root
from clipmill.tasks.ingest.names import Names
from clipmill.tasks.ingest.pattern import apply_pattern
from clipmill.tasks.ingest.pretrain import read_pretrain
from clipmill.tasks.ingest.recordings import infer_recordings
from clipmill.tasks.ingest.records import SPLIT_ORDER, UNLABELLED, Caption, Clip, Listing, Reading
from clipmill.tasks.ingest.settings import DataSettings
from clipmill.tasks.ingest.splits import assign_splits, sample
from clipmill.tasks.ingest.unlabelled import read_unlabelled

_CLIP_TYPES = {
    **{"clip_id": "str", "label": "str", "labels": "object"},
    **dict.fromkeys(["split", "source", "url", "root", "path"], "str"),
    **dict.fromkeys(["start", "end"], "float64"),
    **dict.fromkeys(["pretrain", "corrected"], "bool"),
}
_CAPTION_TYPES = {"caption_id": "int64", "clip_id": "str", "raw": "str"}
_EVENT_TYPES = {
    **dict.fromkeys(["recording", "clip_id"], "str"),
    **dict.fromkeys(["start", "end"], "float64"),
    "split": "str",
}
_CHANGE_COLUMNS = ["clip_id", "split", "change"]


@dataclass(frozen=True)
class Dataset:
    clips: pd.DataFrame
    captions: pd.DataFrame
    spellings: pd.DataFrame
    corrections: pd.DataFrame
    piece_corrections: pd.DataFrame
    """As `corrections`, with the new `label` and `labels`, for the pieces that `segment` makes."""
    events: pd.DataFrame
    signed: dict[str, str]
    """The clips whose links have secrets, which `clips` leaves out, with their ids in the lists."""
    notes: list[str]
    """What was skipped, merged or guessed, in sentences for the user."""
    readings: list[Reading]
    video_count: int


def load(settings: DataSettings, renumbered: Mapping[int, int] | None = None) -> Dataset:
    """Read all the user's files. `renumbered` maps former caption ids to their present ones."""
    try:
        return _load(settings, renumbered or {})
    except InputError as error:  # the message may quote a signed link
        raise type(error)(without_secrets(str(error))) from None


def _load(settings: DataSettings, renumbered: Mapping[int, int]) -> Dataset:
    notes: list[str] = []
    lists = read_lists(settings, notes)
    for index, listing in enumerate(lists):
        set_root(listing.clips, f"clips:{index}", bool(settings.videos) or listing.is_published)
    images = read_pretrain(settings.pretrain, notes) if settings.pretrain else Listing()
    listed = _by_id([clip for listing in [*lists, images] for clip in listing.clips])
    fixes = read_corrections(settings.corrections, listed, notes)
    fixes.texts = {renumbered.get(given, given): fix for given, fix in fixes.texts.items()}

    captions = _gather_captions(lists, settings.captions, notes) + images.captions
    captions = fixes.replace_captions(captions)
    number(captions, notes)
    captions = fixes.edit_captions(captions, notes)

    # Splits come first, so that no fix, missing file or limit moves a clip.
    if settings.pattern:
        apply_pattern([c for listing in lists for c in listing.clips], settings.pattern, notes)
    infer_recordings([listing.clips for listing in lists], notes)
    clips = assign_splits([listing.clips for listing in lists], settings.split, notes)
    changes = pd.DataFrame(fixes.changes(clips), columns=_CHANGE_COLUMNS, dtype="str")
    clips = fixes.fix_clips(clips)
    merge_labels(clips, notes)
    recordings = Recordings.of(listed.values() if settings.background else ())
    if settings.videos:
        find_cut_clips(clips, settings.videos, "videos")
    unlabelled = read_unlabelled(settings, listed.values(), notes)
    if settings.videos and settings.limit:
        clips = [clip for clip in clips if clip.root == "videos"] or clips
    clips = sample(clips, settings.limit)
    _check_splits(clips, notes)
    wholes, events = recordings.whole_videos(clips, settings.background)
    pieces = fixes.piece_clips(clips + wholes)
    spell_as(clips, wholes + pieces)
    clips += wholes + sample(fixes.fix_clips(images.clips), settings.limit)
    clips += unlabelled[: settings.limit]

    clip_table = _clip_table(clips)
    piece_changes = pd.DataFrame(fixes.changes(pieces), columns=_CHANGE_COLUMNS, dtype="str")
    piece_changes = piece_changes.merge(_clip_table(pieces)[["clip_id", "label", "labels"]])
    caption_table = (
        _frame(captions, _CAPTION_TYPES)
        .merge(clip_table[["clip_id", "split", "pretrain"]], on="clip_id")
        .sort_values(["clip_id", "caption_id"], ignore_index=True)
    )
    spellings = pd.DataFrame(
        sorted(fixes.spellings.items()), columns=["word", "right"], dtype="str"
    )
    signed = {c.clip_id: c.listed_id or c.clip_id for c in clips if c.link != c.url}
    notes = list(map(without_secrets, notes))
    readings = [reading for listing in lists for reading in listing.readings]
    own = (clip for clip in clips if not clip.pretrain and clip.split != UNLABELLED)
    return Dataset(
        clips=clip_table,
        captions=caption_table,
        spellings=spellings,
        corrections=changes,
        piece_corrections=piece_changes,
        events=pd.DataFrame(events, columns=list(_EVENT_TYPES)).astype(_EVENT_TYPES),
        signed=dict(sorted(signed.items())),
        notes=notes,
        readings=readings,
        video_count=len({c.url or c.video or c.path or c.clip_id for c in own}),
    )


def read_references(path: Path) -> dict[str, list[str]]:
    """Return the raw captions of each clip, from MSR-VTT JSON, COCO JSON or a captions table."""
    references: dict[str, list[str]] = {}
    for caption in read_captions(path, []):
        references.setdefault(caption.clip_id, []).append(caption.raw)
    return references


def _by_id(clips: list[Clip]) -> dict[str, Clip]:
    first: dict[str, Clip] = {}
    repeats = [
        f"{clip.where}: the clip_id {clip.clip_id!r} is already used by {first[clip.clip_id].where}"
        for clip in clips
        if first.setdefault(clip.clip_id, clip) is not clip
    ]
    if repeats:
        raise InputError(
            f"{some(repeats)}. Each clip needs an id of its own. "
            "If a dataset has several alternative splits, name the lists of only one."
        )
    return first


def _gather_captions(lists: list[Listing], path: Path | None, notes: list[str]) -> list[Caption]:
    names = Names(clip.clip_id for listing in lists for clip in listing.clips)
    listed = attach([caption for listing in lists for caption in listing.captions], names, notes)
    if path is None:
        return listed
    read = read_captions(path, notes)
    given = attach(read, names, notes)
    if not given:
        raise InputError(
            f"No caption belongs to a listed clip: {read[0].where} names {read[0].clip_id!r}, "
            f"and the lists have ids such as {min(names.exact)!r}."
        )
    covered = {caption.clip_id for caption in given}
    if replaced := covered & {caption.clip_id for caption in listed}:
        notes.append(
            f"{path.name} replaces the listed captions of {counted(len(replaced), 'clip')}."
        )
    return [caption for caption in listed if caption.clip_id not in covered] + given


def _check_splits(clips: list[Clip], notes: list[str]) -> None:
    if not clips:
        raise InputError("The corrections drop every clip.")
    # Clips that are missing from data.videos cannot fill a split.
    local = any(clip.root == "videos" for clip in clips)
    filled = {clip.split for clip in clips if clip.path or not local}
    if empty := [split for split in SPLIT_ORDER if split not in filled]:
        notes.append(
            f"No clip is in the {' or '.join(empty)} split. The clips come from "
            f"{counted(len({clip.source for clip in clips}), 'source')}. Add clips, or assign the "
            'splits yourself. data.split = "by-source" ignores those that a list gives.'
        )


def _clip_table(clips: list[Clip]) -> pd.DataFrame:
    table = _frame(clips, _CLIP_TYPES)
    lists_of = {labels: list(labels or ()) for labels in set(table["labels"])}
    table["labels"] = pd.Series([lists_of[clip.labels] for clip in clips], dtype=object)
    return table.sort_values("clip_id", ignore_index=True)


def _frame(records: Sequence[object], types: dict[str, str]) -> pd.DataFrame:
    def column(name: str, dtype: str) -> pd.Series:
        values = list(map(attrgetter(name), records))
        # Arrow reads a long list of text several times as fast as pandas does.
        return pd.Series(
            pa.array(values, pa.large_string()) if dtype == "str" else values, dtype=dtype
        )

    return pd.DataFrame({name: column(name, dtype) for name, dtype in types.items()})
