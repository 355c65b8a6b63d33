"""The table of clips once videos are cut, and what a piece inherits from its video."""

from collections.abc import Mapping
from typing import NamedTuple

import pandas as pd

from clipmill.tasks.ingest.records import PIECE_MARK


class Piece(NamedTuple):
    listed_id: str
    start: float  # in seconds of the video
    end: float
    window_in_file: tuple[float, float]


def piece_id(listed_id: str, start: float, end: float) -> str:
    """Return an id such as `match@00012.500-00017.500`, which sorts by time."""
    return f"{listed_id}{PIECE_MARK}{start:09.3f}-{end:09.3f}"


def piece_table(
    listed: pd.DataFrame,
    clips: Mapping[str, Piece | None],
    events: pd.DataFrame,
    corrections: pd.DataFrame,
) -> pd.DataFrame:
    """Give each clip the row of its listed clip, whose id becomes `cut_from` if it is a piece."""
    pieces = {clip_id: piece for clip_id, piece in clips.items() if piece}
    cuts = pd.DataFrame(
        [(clip_id, *piece[:3]) for clip_id, piece in pieces.items()],
        columns=["clip_id", "cut_from", "start", "end"],
    ).astype({"clip_id": "str", "cut_from": "str", "start": float, "end": float})
    videos = listed.drop(columns=["start", "end"]).rename(columns={"clip_id": "cut_from"})
    cut = _relabel(_split_as_events(cuts.merge(videos), events), corrections)
    whole = listed[listed["clip_id"].isin(list(clips.keys() - pieces.keys()))]
    table = pd.concat([whole, cut])[[*listed.columns, "cut_from"]]
    return table.sort_values("clip_id", ignore_index=True)


def _split_as_events(pieces: pd.DataFrame, events: pd.DataFrame) -> pd.DataFrame:
    """A list may split one recording by time. Its background then goes with the nearest event."""
    events = events.dropna(subset="split").rename(columns={"recording": "cut_from"})
    pieces = pieces.sort_values("start", ignore_index=True)
    nearest = pd.merge_asof(
        pieces[["cut_from", "start"]],
        events[["cut_from", "start", "split"]].sort_values("start"),
        on="start",
        by="cut_from",
        direction="nearest",
    )
    return pieces.assign(split=nearest["split"].fillna(pieces["split"]))


def _relabel(pieces: pd.DataFrame, corrections: pd.DataFrame) -> pd.DataFrame:
    fixes = corrections.query("change == 'label'").set_index("clip_id")
    fixed = pieces["clip_id"].isin(fixes.index)
    for column in "label", "labels":
        pieces[column] = pieces[column].mask(fixed, pieces["clip_id"].map(fixes[column]))
    return pieces.assign(corrected=pieces["corrected"] | fixed)


def inherited(
    table: pd.DataFrame, clips: pd.DataFrame, *, keep_others: bool = False
) -> pd.DataFrame:
    """Repeat the rows of each listed clip, such as its captions, for each of its pieces."""
    if "cut_from" not in clips:
        return table
    owners = pd.DataFrame({"clip_id": clips["cut_from"].fillna(clips["clip_id"])})
    rows = table.merge(
        owners.assign(piece=clips["clip_id"]), how="left" if keep_others else "inner"
    )
    rows["clip_id"] = rows.pop("piece").fillna(rows["clip_id"])
    return rows.sort_values("clip_id", kind="stable", ignore_index=True)
