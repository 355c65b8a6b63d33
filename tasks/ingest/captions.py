"""Joining captions to their clips, and numbering them."""

from clipmill.engine.wording import counted, some
from clipmill.tasks.ingest.names import Names
from clipmill.tasks.ingest.records import Caption, stable_hash

# Fifteen digits: far above any dataset's own ids, and no more than a spreadsheet keeps.
FIRST_ID, _ID_RANGE = 10**14, 8 * 10**14


def attach(captions: list[Caption], names: Names, notes: list[str]) -> list[Caption]:
    """The captions whose clip is listed, under that clip's id."""
    known, unknown = [], []
    for caption in captions:
        if caption.clip_id not in names.exact:
            clip_id = names.find(caption.clip_id, caption.where)
            if clip_id is None:
                unknown.append(f"{caption.clip_id!r} in {caption.where}")
                continue
            caption.clip_id = clip_id
        known.append(caption)
    if unknown:
        notes.append(
            f"Skipped {counted(len(unknown), 'caption')} for unknown clips: {some(unknown)}."
        )
    return known


def number(captions: list[Caption], notes: list[str]) -> None:
    """Give an id to each caption that has none of its own.

    It is a hash of the clip and the text. No other row can shift it, so a correction that names
    it never lands on another caption, and sorting the file changes nothing.
    """
    taken: set[int] = set()
    repeated, waiting = [], []
    for caption in captions:
        if caption.caption_id is None:
            waiting.append(caption)
        elif caption.caption_id in taken:
            repeated.append(f"{caption.caption_id} in {caption.where}")
            waiting.append(caption)
        else:
            taken.add(caption.caption_id)
    following: dict[int, int] = {}
    for caption in waiting:
        hashed = FIRST_ID + stable_hash(caption.clip_id, caption.raw) % _ID_RANGE
        free = following.get(hashed, hashed)
        while free in taken:
            free += 1
        caption.caption_id, following[hashed] = free, free + 1
        taken.add(free)
    if repeated:
        notes.append(
            f"Renumbered {counted(len(repeated), 'repeated caption id')}: {some(repeated)}."
        )
