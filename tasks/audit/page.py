"""The audit's findings with thumbnails: its own page, and the report's shorter section."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from clipmill.storage.shards import Row
from clipmill.tasks.audit.findings import SCOPE, TITLES
from clipmill.tasks.audit.templates import fill, strips

SHOWN = 60  # of each kind


def render(frames: Mapping[str, Row], findings: pd.DataFrame) -> str:
    return fill("audit/audit.html", audit=section(frames, findings, SHOWN))


def section(frames: Mapping[str, Row], findings: pd.DataFrame, shown: int) -> dict[str, Any]:
    first, counts = findings.groupby("kind").head(shown).fillna(""), findings["kind"].value_counts()
    kinds = [
        {"title": TITLES[str(kind)], "count": counts[kind], "rows": rows.to_dict("records")}
        for kind, rows in first.groupby("kind", sort=False)
    ]
    clip_ids = filter(None, [*first["clip_id"], *first["other"]])
    suggests = findings["action"].notna().any()
    return {
        "kinds": kinds,
        "strips": strips(frames, clip_ids),
        "scope": SCOPE,
        "suggests": suggests,
    }
