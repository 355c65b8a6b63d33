"""The table of fixes that apply on top of the lists."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from clipmill.engine.wording import counted, some
from clipmill.tasks.ingest.columns import CORRECTIONS
from clipmill.tasks.ingest.documents import read_table
from clipmill.tasks.ingest.names import Names
from clipmill.tasks.ingest.records import Caption, Clip
from clipmill.tasks.ingest.tables import Table

ACTIONS = ("drop", "label", "caption", "caption-id", "spell")
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


@dataclass
class Corrections:
    """Of two rows about the same thing the later wins, except that caption rows add up."""

    dropped: set[str] = field(default_factory=set)
    labels: dict[str, str | None] = field(default_factory=dict)
    captions: dict[str, list[Caption]] = field(default_factory=dict)
    texts: dict[int, tuple[str, str]] = field(default_factory=dict)
    """By caption id: the new text, and where it stands."""
    spellings: dict[str, str] = field(default_factory=dict)
    recaptioned: set[str] = field(default_factory=set)

    def changes(self, clips: list[Clip]) -> list[tuple[str, str, str]]:
        """Return each applied change as its clip's id and split, and its kind."""
        kinds = {"drop": self.dropped, "label": self.labels, "caption": self.recaptioned}
        return [(c.clip_id, c.split, k) for c in clips for k in kinds if c.clip_id in kinds[k]]

    def fix_clips(self, clips: list[Clip]) -> list[Clip]:
        for clip in clips:
            clip.label = self.labels.get(clip.clip_id, clip.label)
            clip.corrected = clip.clip_id in self.labels or clip.clip_id in self.recaptioned
        return [clip for clip in clips if clip.clip_id not in self.dropped]

    def replace_captions(self, captions: list[Caption]) -> list[Caption]:
        self.recaptioned.update(self.captions)
        kept = [caption for caption in captions if caption.clip_id not in self.captions]
        return kept + [new for rows in self.captions.values() for new in rows if new.raw.strip()]

    def edit_captions(self, captions: list[Caption], notes: list[str]) -> list[Caption]:
        if not self.texts:
            return captions
        waiting = dict(self.texts)
        for caption in captions:
            if caption.caption_id in waiting:
                caption.raw, _ = waiting.pop(caption.caption_id)
                self.recaptioned.add(caption.clip_id)
        _note_unknown([f"{n} in {where}" for n, (_, where) in waiting.items()], "captions", notes)
        return [caption for caption in captions if caption.raw.strip()]


class Correction(NamedTuple):
    action: str
    target: str
    value: str
    reason: str


def read_rows(table: Table) -> list[Correction]:
    """Return a table's rows, or refuse it for the first that makes no sense."""
    values = table.cells.get("value", table.column("value"))
    cells = table.filled("action"), table.filled("target"), values, table.column("reason")
    rows = []
    for index, (written, *others) in enumerate(zip(*cells, strict=True)):
        row = Correction(re.sub("[ _]", "-", written.lower()), *map(_unguarded, others))
        if row.action not in ACTIONS:
            raise table.error(index, f"the action {written!r} is not one of {', '.join(ACTIONS)}.")
        if row.action != "drop" and "value" not in table.cells:
            raise table.error(index, f"{row.action} needs a column named value.")
        if row.action == "spell" and (len(row.target.split()) > 1 or not row.value.strip()):
            raise table.error(index, "spell takes one word and its right spelling.")
        if row.action == "caption-id" and not re.fullmatch(r"\d{1,18}", row.target):
            raise table.error(index, f"{row.target!r} is not a caption_id, a whole number.")
        rows.append(row)
    return rows


def read_corrections(path: Path | None, clips: dict[str, Clip], notes: list[str]) -> Corrections:
    fixes = Corrections()
    if path is None:
        return fixes
    table = read_table(path, CORRECTIONS, notes)
    # Only its whole id names a pre-training image: `7` is never `pretrain/7`.
    names = Names(clip_id for clip_id, clip in clips.items() if not clip.pretrain)
    unknown = []
    for index, (action, target, value, _) in enumerate(read_rows(table)):
        where = table.where(index)
        if action == "spell":
            fixes.spellings[target.lower()] = value.strip().lower()
        elif action == "caption-id":
            fixes.texts[int(target)] = value, where
        elif (clip_id := target if target in clips else names.find(target, where)) is None:
            unknown.append(f"{target!r} in {where}")
        elif action == "drop":
            fixes.dropped.add(clip_id)
        elif action == "label":
            if clips[clip_id].pretrain:
                raise table.error(index, "a pre-training image takes no label.")
            fixes.labels[clip_id] = value.strip() or None
        else:
            caption = Caption(clip_id, value, None, table.origin, table.rows[index])
            fixes.captions.setdefault(clip_id, []).append(caption)
    _note_unknown(unknown, "clips", notes)
    if fixes.dropped:
        notes.append(f"Left out {counted(len(fixes.dropped), 'clip')} that {path.name} drops.")
    return fixes


def guarded(cell: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{cell}" if _FORMULA.match(cell) else cell


def _unguarded(cell: str) -> str:
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell


def _note_unknown(rows: list[str], kind: str, notes: list[str]) -> None:
    if rows:
        notes.append(
            f"Skipped {counted(len(rows), 'correction')} for unknown {kind}: {some(rows)}."
        )
