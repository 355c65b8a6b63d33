"""Assigning clips to train, validate and test, and drawing the sample of `data.limit`."""

from pathlib import Path

from clipmill.engine.errors import InputError
from clipmill.engine.wording import counted, some
from clipmill.tasks.ingest.columns import SPLITS
from clipmill.tasks.ingest.documents import read_table
from clipmill.tasks.ingest.link_secrets import excerpt
from clipmill.tasks.ingest.names import Names
from clipmill.tasks.ingest.records import Clip, stable_hash
from clipmill.tasks.ingest.times import BLANKS

SPLIT_NAMES = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["validate", "validation", "valid", "val", "dev"], "validate"),
    **dict.fromkeys(["test", "testing"], "test"),
}
_ORDER = ["train", "test", "validate"]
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
    # Decided list by list, so that adding a list with splits moves no clip of one without.
    hashed = {c.clip_id for listed in lists if not any(c.split for c in listed) for c in listed}
    # Where a source already lies on several sides, training takes its other clips.
    by_source = {c.source: split for split in _ORDER[::-1] for c in clips if c.split == split}
    if blank := [clip.where for clip in clips if not clip.split and clip.clip_id not in hashed]:
        notes.append(
            f"A blank split follows its source or else trains, for {counted(len(blank), 'clip')}: "
            f"{some(blank)}."
        )
    carve = not any(clip.split == "validate" for clip in clips)
    for clip in clips:
        if clip.clip_id in hashed and clip.source not in by_source:
            clip.split = _hashed_split(clip.source)
            continue
        clip.split = clip.split or by_source.get(clip.source, "train")
        if carve and clip.split == "train" and _is_carved(clip.source):
            clip.split = "validate"
    if carve and len(hashed) < len(clips) and any(clip.split == "validate" for clip in clips):
        notes.append("No validation split is given, so an eighth of the training sources form one.")
    return clips


def pretrain_split(source: str) -> str:
    return "validate" if _position("split", source) < _PRETRAIN_VALIDATE_SHARE else "train"


def sample(clips: list[Clip], limit: int | None) -> list[Clip]:
    """A sample with a clip of each split. A larger limit keeps the clips of a smaller one."""
    if limit is None:
        return clips
    ranked = sorted(clips, key=lambda clip: stable_hash("limit", clip.clip_id))
    first = {clip.split: clip for clip in reversed(ranked)}
    leaders = [first[split] for split in _ORDER if split in first]
    return (leaders + [clip for clip in ranked if clip is not first[clip.split]])[:limit]


def _position(purpose: str, source: str) -> float:
    return stable_hash(purpose, source) / 2**64


def _hashed_split(source: str) -> str:
    position = _position("split", source)
    if position < _TRAIN_SHARE:
        return "train"
    return "validate" if position < _TRAIN_SHARE + _VALIDATE_SHARE else "test"


def _is_carved(source: str) -> bool:
    # Its own hash: a given training split may itself have come from `_hashed_split`.
    return _position("carve", source) < _VALIDATE_SHARE / (_TRAIN_SHARE + _VALIDATE_SHARE)


def _parse(text: str, where: str) -> str:
    if text.lower() in BLANKS:
        return ""
    if text.lower() not in SPLIT_NAMES:
        raise InputError(f"{where}: the split {excerpt(text)!r} is not train, validate or test.")
    return SPLIT_NAMES[text.lower()]


def _read_split_file(clips: list[Clip], path: Path, notes: list[str]) -> list[Clip]:
    table = read_table(path, SPLITS, notes)
    names = Names(clip.clip_id for clip in clips)
    given: dict[str, str] = {}
    unknown = []
    for i, (name, text) in enumerate(
        zip(table.filled("clip_id"), table.column("split"), strict=True)
    ):
        where = table.where(i)
        split = _parse(text, where)
        clip_id = names.find(name, where)
        if clip_id is None:
            unknown.append(f"{name!r} in {where}")
        elif given.setdefault(clip_id, split) != split:
            raise table.error(i, f"{name!r} is repeated with another split. Keep one row.")
    kept = [clip for clip in clips if clip.clip_id in given]
    if not kept:
        raise InputError(f"{path.name} names none of the clips, such as {clips[0].clip_id!r}.")
    for clip in kept:
        clip.split = given[clip.clip_id]
    if absent := len(clips) - len(kept):
        notes.append(f"Left out {counted(absent, 'clip')} that {path.name} does not name.")
    if unknown:
        notes.append(
            f"Skipped {counted(len(unknown), 'split')} for unknown clips: {some(unknown)}."
        )
    return kept
