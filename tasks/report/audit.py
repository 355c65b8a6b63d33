"""The audit's findings with thumbnails: its own page, and the report's shorter section."""

from typing import Any

import pandas as pd

from clipmill.engine.run import Run
from clipmill.tasks.audit.findings import SCOPE, TITLES
from clipmill.tasks.report.templates import fill, strips

SHOWN = 60  # of each kind


def render(run: Run, findings: pd.DataFrame) -> str:
    return fill("audit.html", audit=section(run, findings, SHOWN))


def section(run: Run, findings: pd.DataFrame, shown: int) -> dict[str, Any]:
    first, counts = findings.groupby("kind").head(shown).fillna(""), findings["kind"].value_counts()
    kinds = [
        {"title": TITLES[str(kind)], "count": counts[kind], "rows": rows.to_dict("records")}
        for kind, rows in first.groupby("kind", sort=False)
    ]
    clip_ids = filter(None, [*first["clip_id"], *first["other"]])
    suggests = findings["action"].notna().any()
    return {"kinds": kinds, "strips": strips(run, clip_ids), "scope": SCOPE, "suggests": suggests}
