"""Joining captions to their clips, and numbering them."""

from clipmill.engine.wording import counted, some
from clipmill.tasks.ingest.names import Names, note_unknown
from clipmill.tasks.ingest.records import Caption, stable_hash

# Generated ids have 15 digits. Datasets' own ids are shorter, and spreadsheets round longer ones.
FIRST_ID, _ID_RANGE = 10**14, 8 * 10**14


def attach(captions: list[Caption], names: Names, notes: list[str]) -> list[Caption]:
    """Return the captions whose clip is listed, each with that clip's full id."""
    known, unknown = [], []
    for caption in captions:
        if clip_id := names.find(caption.clip_id, caption.where):
            caption.clip_id = clip_id
            known.append(caption)
        else:
            unknown.append(f"{caption.clip_id!r} in {caption.where}")
    note_unknown(unknown, "caption", "clips", notes)
    return known


def number(captions: list[Caption], notes: list[str]) -> None:
    """Give an id to each caption that has none of its own.

    The id is a hash of the clip and the text. Editing or sorting other rows cannot change it, so
    a correction that names it always reaches the same caption.
    """
    taken: set[int] = set()
    repeated, unnumbered = [], []
    for caption in captions:
        if caption.caption_id is None:
            unnumbered.append(caption)
        elif caption.caption_id in taken:
            repeated.append(f"{caption.caption_id} in {caption.where}")
            unnumbered.append(caption)
        else:
            taken.add(caption.caption_id)
    next_free: dict[int, int] = {}
    for caption in unnumbered:
        hashed = FIRST_ID + stable_hash(caption.clip_id, caption.raw) % _ID_RANGE
        free = next_free.get(hashed, hashed)
        while free in taken:
            free += 1
        caption.caption_id, next_free[hashed] = free, free + 1
        taken.add(free)
    if repeated:
        notes.append(
            f"Renumbered {counted(len(repeated), 'repeated caption id')}: {some(repeated)}."
        )
