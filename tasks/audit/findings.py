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
    score: float  # within a kind, the higher is the more worth a look
    reason: str
    action: str | None = None  # with `target` and `value`, a correction, where one is likely right
    target: str | None = None
    value: str | None = None
    other: str | None = None  # the clip that it duplicates


def as_table(findings: Iterable[Finding], splits: pd.Series) -> pd.DataFrame:
    kinds = list(TITLES)
    ranked = sorted(findings, key=lambda found: (kinds.index(found.kind), -found.score))
    table = pd.DataFrame(ranked, columns=Finding._fields)
    table.insert(2, "split", table["clip_id"].map(splits))
    return table.astype(dict.fromkeys(table.columns, "str") | {"score": float})


def suggestions(table: pd.DataFrame) -> pd.DataFrame:
    """Return the rows for a corrections file, with no other change to a clip that is dropped."""
    is_drop = table["action"] == "drop"
    moot = table["clip_id"].isin(table["clip_id"][is_drop]) & ~is_drop
    rows = table[table["action"].notna() & ~moot].drop_duplicates(["action", "target"])
    return rows[["action", "target", "value", "reason"]].fillna("").map(guarded)
