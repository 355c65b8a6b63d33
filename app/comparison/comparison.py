"""Comparing two runs of a workspace."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from clipmill.comparison.changes import Changes, changed_data, changed_settings
from clipmill.comparison.runs import find_runs
from clipmill.comparison.scores import ScoreChange, changed_scores, shared_splits
from clipmill.comparison.verdict import cautions, verdict
from clipmill.engine.errors import InputError
from clipmill.storage.store import Store


@dataclass(frozen=True)
class Comparison:
    """What `clipmill compare --json` prints."""

    before: dict[str, Any]  # as `clipmill runs` lists it
    after: dict[str, Any]
    settings: list[dict[str, Any]]
    data: Changes
    split: str | None
    scores: list[ScoreChange]
    notes: list[str]
    verdict: str


def compare(store: Store, names: Sequence[int | str], split: str | None = None) -> Comparison:
    """Compare two named runs, or the last two whose results differ. It takes no lock."""
    before, after = find_runs(store, names)
    splits = shared_splits(before, after)
    if split and split not in splits:
        others = f" Both have scores on {' and '.join(splits)}." if splits else ""
        raise InputError(f"The runs do not both have scores on a split named {split!r}.{others}")
    split = split or next(iter(splits), None)
    data = changed_data(before, after)
    scores = changed_scores(before, after, split) if split else []
    return Comparison(
        before=before.describe(),
        after=after.describe(),
        settings=changed_settings(before, after),
        data=data,
        split=split,
        scores=scores,
        notes=list(cautions(scores, split)),
        verdict=verdict(scores, before.number, after.number),
    )
