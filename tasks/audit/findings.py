"""What the audit finds, as a table and as rows for the corrections file."""

from collections.abc import Iterable
from typing import NamedTuple

import pandas as pd

from clipmill.tasks.ingest.corrections import guarded

TITLES = {
    "duplicate": "Near-duplicate clips",
    "black": "Black clips",
    "frozen": "Frozen clips",
    "label": "Likely wrong labels",
    "captions": "Clips whose captions may all be wrong",
    "caption": "Captions that do not fit their clip",
}
SCOPE = "Labels and captions of test clips are not judged, since that would flatter the scores."


class Finding(NamedTuple):
    kind: str
    clip_id: str
    score: float  # Findings of one kind are ranked by this, the highest first.
    reason: str
    action: str | None = None  # `action`, `target` and `value` are the suggested correction.
    target: str | None = None
    value: str | None = None
    other: str | None = None  # The clip that this one duplicates.


def as_table(findings: Iterable[Finding], splits: pd.Series) -> pd.DataFrame:
    kinds = list(TITLES)
    ranked = sorted(findings, key=lambda found: (kinds.index(found.kind), -found.score))
    table = pd.DataFrame(ranked, columns=Finding._fields)
    table.insert(2, "split", table["clip_id"].map(splits))
    return table.astype(dict.fromkeys(table.columns, "str") | {"score": float})


def suggestions(table: pd.DataFrame) -> pd.DataFrame:
    """Return the rows for a corrections file. A clip that is dropped gets no other row."""
    is_drop = table["action"] == "drop"
    redundant = table["clip_id"].isin(table["clip_id"][is_drop]) & ~is_drop
    rows = table[table["action"].notna() & ~redundant].drop_duplicates(["action", "target"])
    return rows[["action", "target", "value", "reason"]].fillna("").map(guarded)
