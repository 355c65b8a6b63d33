"""The table of fixes that apply on top of the lists."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from clipmill.engine.wording import counted
from clipmill.tasks.ingest.columns import CORRECTIONS
from clipmill.tasks.ingest.documents import read_table
from clipmill.tasks.ingest.names import Names, note_unknown
from clipmill.tasks.ingest.records import PIECE_MARK, Caption, Clip
from clipmill.tasks.ingest.tables import Row, Table

ACTIONS = ("drop", "label", "caption", "caption-id", "spell")
LABEL_SEPARATOR = re.compile("[;|]")
_PIECE_ID = re.compile(rf".+{PIECE_MARK}\d+\.\d{{3}}-\d+\.\d{{3}}")
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


@dataclass
class Corrections:
    """If two rows fix the same thing, the later one wins. A clip's caption rows all apply."""

    dropped: set[str] = field(default_factory=set)
    labels: dict[str, tuple[str, ...]] = field(default_factory=dict)
    captions: dict[str, list[Caption]] = field(default_factory=dict)
    texts: dict[int, tuple[str, str]] = field(default_factory=dict)
    """For each caption id, the new text and the row that gives it."""
    spellings: dict[str, str] = field(default_factory=dict)
    recaptioned: set[str] = field(default_factory=set)
    pieces: set[str] = field(default_factory=set)
    """Those of the dropped or relabelled clips that only the segment stage will make."""

    def changes(self, clips: list[Clip]) -> list[tuple[str, str, str]]:
        """Return each applied change as its clip's id and split, and its kind."""
        kinds = {"drop": self.dropped, "label": self.labels, "caption": self.recaptioned}
        return [(c.clip_id, c.split, k) for c in clips for k in kinds if c.clip_id in kinds[k]]

    def fix_clips(self, clips: list[Clip]) -> list[Clip]:
        for clip in clips:
            if clip.clip_id in self.labels:
                clip.label, clip.labels = None, self.labels[clip.clip_id]
            clip.corrected = clip.clip_id in self.labels or clip.clip_id in self.recaptioned
        return [clip for clip in clips if clip.clip_id not in self.dropped]

    def piece_clips(self, listed: list[Clip]) -> list[Clip]:
        """Return a stand-in for each corrected piece of these clips, with its new labels."""
        videos = {clip.clip_id: clip for clip in listed} if self.pieces else {}
        return [
            replace(video, clip_id=piece, label=None, labels=self.labels.get(piece, video.labels))
            for piece in sorted(self.pieces)
            if (video := videos.get(piece.rpartition(PIECE_MARK)[0]))
        ]

    def replace_captions(self, captions: list[Caption]) -> list[Caption]:
        self.recaptioned.update(self.captions)
        kept = [caption for caption in captions if caption.clip_id not in self.captions]
        return kept + [new for rows in self.captions.values() for new in rows if new.raw.strip()]

    def edit_captions(self, captions: list[Caption], notes: list[str]) -> list[Caption]:
        unapplied = dict(self.texts)
        for caption in captions:
            if caption.caption_id in unapplied:
                caption.raw, _ = unapplied.pop(caption.caption_id)
                self.recaptioned.add(caption.clip_id)
        unknown = [f"{caption_id} in {where}" for caption_id, (_, where) in unapplied.items()]
        note_unknown(unknown, "correction", "captions", notes)
        return [caption for caption in captions if caption.raw.strip()]


class Correction(NamedTuple):
    action: str
    target: str
    value: str
    reason: str


def read_rows(table: Table) -> list[Correction]:
    """Return a table's corrections, or raise an `InputError` for the first invalid row."""
    return [_read_row(row) for row in table.rows]


def _read_row(row: Row) -> Correction:
    written = row.required("action")
    action = re.sub("[ _]", "-", written.lower())
    target, value = _unguarded(row.required("target")), _unguarded(row.cells.get("value", ""))
    if action not in ACTIONS:
        raise row.error(f"the action {written!r} is not one of {', '.join(ACTIONS)}.")
    if action != "drop" and "value" not in row.cells:
        raise row.error(f"{action} needs a column named value.")
    if action == "spell" and (len(target.split()) > 1 or not value.strip()):
        raise row.error("spell takes one word and its right spelling.")
    if action == "caption-id" and not re.fullmatch(r"\d{1,18}", target):
        raise row.error(f"{target!r} is not a caption_id, a whole number.")
    return Correction(action, target, value, _unguarded(row.text("reason")))


def read_corrections(path: Path | None, clips: dict[str, Clip], notes: list[str]) -> Corrections:
    fixes = Corrections()
    if path is None:
        return fixes
    # A pre-training image must be named in full, so that `7` never means `pretrain/7`.
    names = Names(clip_id for clip_id, clip in clips.items() if not clip.pretrain)
    read_labels = _label_reader(clips.values(), notes)
    unknown = []

    def find(target: str, where: str) -> str | None:
        if target not in clips and _PIECE_ID.fullmatch(target):
            fixes.pieces.add(target)
        return target if target in clips or target in fixes.pieces else names.find(target, where)

    for row in read_table(path, CORRECTIONS, notes).rows:
        action, target, value, _ = _read_row(row)
        if action == "spell":
            fixes.spellings[target.lower()] = value.strip().lower()
        elif action == "caption-id":
            fixes.texts[int(target)] = value, row.where
        elif (clip_id := find(target, row.where)) is None:
            unknown.append(f"{target!r} in {row.where}")
        elif action == "drop":
            fixes.dropped.add(clip_id)
        elif action == "label":
            if clip_id in clips and clips[clip_id].pretrain:
                raise row.error("a pre-training image takes no label.")
            fixes.labels[clip_id] = read_labels(value.strip(), row.where)
        elif clip_id in fixes.pieces:
            raise row.error("pieces share their video's captions. Name the video, or a caption-id.")
        else:
            caption = Caption(clip_id, value, None, row.origin, row.number)
            fixes.captions.setdefault(clip_id, []).append(caption)
    note_unknown(unknown, "correction", "clips", notes)
    if fixes.dropped:
        notes.append(f"Left out {counted(len(fixes.dropped), 'clip')} that {path.name} drops.")
    return fixes


def _label_reader(
    clips: Collection[Clip], notes: list[str]
) -> Callable[[str, str], tuple[str, ...]]:
    """Return a function that reads the value of a `label` row, given where the row is."""
    takes_several = any(clip.labels is not None for clip in clips)
    listed = {name for clip in clips for name in clip.labels or [clip.label]}

    def read(value: str, where: str) -> tuple[str, ...]:
        parts = tuple(filter(None, map(str.strip, LABEL_SEPARATOR.split(value))))
        if value in listed:  # A class's own name may hold a separator.
            return (value,)
        if takes_several or not value:
            return parts
        if len(parts) > 1:
            notes.append(
                f"{where}: read {value!r} as one class, since the lists give one label a clip. "
                "For several, name the list's column `labels`."
            )
        return (value,)

    return read


def guarded(cell: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{cell}" if _FORMULA.match(cell) else cell


def _unguarded(cell: str) -> str:
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell
