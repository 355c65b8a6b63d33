"""Assigning clips to train, validate and test, and drawing the sample of `data.limit`."""

from pathlib import Path

from clipmill.engine.errors import InputError
from clipmill.engine.wording import counted, some
from clipmill.tasks.ingest.columns import SPLITS
from clipmill.tasks.ingest.documents import read_table
from clipmill.tasks.ingest.gaps import fill_gaps
from clipmill.tasks.ingest.link_secrets import excerpt
from clipmill.tasks.ingest.names import Names, note_unknown
from clipmill.tasks.ingest.records import SPLIT_NAMES, Clip, stable_hash

# The splits by importance, for a sample that is too small to hold all three.
_PRIORITY = ["train", "test", "validate"]
_TRAIN_SHARE, _VALIDATE_SHARE = 0.7, 0.1
_PRETRAIN_VALIDATE_SHARE = 0.05


def assign_splits(lists: list[list[Clip]], setting: str | Path, notes: list[str]) -> list[Clip]:
    """Give each clip its split, and return those that take part."""
    clips = [clip for listed in lists for clip in listed]
    if isinstance(setting, Path):
        clips = _read_split_file(clips, setting, notes)
        lists = []
    else:
        for clip in clips:
            clip.split = _parse(clip.split, clip.where) if setting == "given" else ""
    # Each list is judged alone, so that adding one with splits moves no clip of one without.
    to_hash = {c.clip_id for listed in lists if not any(c.split for c in listed) for c in listed}
    # If a source is already in several splits, its other clips join the most important of them.
    undecided = {clip.source for clip in clips if not clip.split}
    given = [clip for clip in clips if clip.split and clip.source in undecided]
    by_source = {c.source: split for split in _PRIORITY[::-1] for c in given if c.split == split}
    if blank := [clip.where for clip in clips if not clip.split and clip.clip_id not in to_hash]:
        notes.append(
            f"A blank split follows its source or else trains, for {counted(len(blank), 'clip')}: "
            f"{some(blank)}."
        )
    hold_out = not any(clip.split == "validate" for clip in clips)
    drawn, carved = [], []
    for clip in clips:
        key = clip.split_key or clip.source
        if clip.clip_id in to_hash and clip.source not in by_source:
            clip.split = _hashed_split(key)
            drawn.append(clip)
            continue
        clip.split = clip.split or by_source.get(clip.source, "train")
        if hold_out and clip.split == "train":
            clip.split = "validate" if _is_held_out(key) else "train"
            carved.append(clip)
    fill_gaps(clips, drawn, carved, notes)
    if hold_out and len(to_hash) < len(clips) and any(clip.split == "validate" for clip in clips):
        notes.append("No validation split is given, so an eighth of the training sources form one.")
    return clips


def pretrain_split(source: str) -> str:
    return "validate" if _hash_fraction("split", source) < _PRETRAIN_VALIDATE_SHARE else "train"


def sample(clips: list[Clip], limit: int | None) -> list[Clip]:
    """Draw a sample with a clip of each split. A larger limit keeps the clips of a smaller one."""
    if limit is None:
        return clips
    ranked = sorted(clips, key=lambda clip: stable_hash("limit", clip.clip_id))
    first = {clip.split: clip for clip in reversed(ranked)}
    one_of_each = [first[split] for split in _PRIORITY if split in first]
    return (one_of_each + [clip for clip in ranked if clip is not first[clip.split]])[:limit]


def _hash_fraction(purpose: str, source: str) -> float:
    return stable_hash(purpose, source) / 2**64


def _hashed_split(source: str) -> str:
    position = _hash_fraction("split", source)
    if position < _TRAIN_SHARE:
        return "train"
    return "validate" if position < _TRAIN_SHARE + _VALIDATE_SHARE else "test"


def _is_held_out(source: str) -> bool:
    # This needs a separate hash, since the given training split may come from `_hashed_split`.
    return _hash_fraction("carve", source) < _VALIDATE_SHARE / (_TRAIN_SHARE + _VALIDATE_SHARE)


def _parse(text: str, where: str) -> str:
    if text and text.lower() not in SPLIT_NAMES:
        raise InputError(f"{where}: the split {excerpt(text)!r} is not train, validate or test.")
    return SPLIT_NAMES.get(text.lower(), "")


def _read_split_file(clips: list[Clip], path: Path, notes: list[str]) -> list[Clip]:
    names = Names(clip.clip_id for clip in clips)
    given: dict[str, str] = {}
    unknown = []
    for row in read_table(path, SPLITS, notes).rows:
        name, split = row.required("clip_id"), _parse(row.keyword("split"), row.where)
        clip_id = names.find(name, row.where)
        if clip_id is None:
            unknown.append(f"{name!r} in {row.where}")
        elif given.setdefault(clip_id, split) != split:
            raise row.error(f"{name!r} is repeated with another split. Keep one row.")
    kept = [clip for clip in clips if clip.clip_id in given]
    if not kept:
        raise InputError(f"{path.name} names none of the clips, such as {clips[0].clip_id!r}.")
    for clip in kept:
        clip.split = given[clip.clip_id]
    if absent := len(clips) - len(kept):
        notes.append(f"Left out {counted(absent, 'clip')} that {path.name} does not name.")
    note_unknown(unknown, "split", "clips", notes)
    return kept
