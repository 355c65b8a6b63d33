"""Remembering which clips have failed, and publishing the `failures` table."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Literal

from clipmill.engine.graph import FAILURES
from clipmill.engine.output import ClipOutput, Failure, failure_table
from clipmill.engine.wording import counted, some
from clipmill.storage.atomic import read_json, write_json
from clipmill.storage.bundles import Bundles
from clipmill.storage.store import Store
from clipmill.storage.views import Views

SHOWN_REASONS = 5

Retry = Literal["none", "temporary", "all"]
"""Which clips that failed before are tried again."""


class KnownFailures(dict[str, Failure]):
    """One stage's failures by key, so that a clip is tried again when its input changes."""

    def __init__(self, store: Store, stage: str, retry: Retry) -> None:
        self._record, self._retry = store.root / "failures" / f"{stage}.json", retry
        super().__init__({key: Failure(*f) for key, f in (read_json(self._record) or {}).items()})

    def should_try(self, key: str) -> bool:
        if key not in self or self._retry == "all":
            return True
        return self._retry == "temporary" and not self[key].permanent

    def attempts(self, key: str) -> int:
        return self[key].attempts if key in self else 0

    def record(self, outcomes: Mapping[str, object]) -> None:
        changed = {k: o for k, o in outcomes.items() if k in self or isinstance(o, Failure)}
        for key, outcome in changed.items():
            if isinstance(outcome, Failure):
                self[key] = outcome._replace(attempts=outcome.attempts + self.attempts(key))
            else:
                del self[key]
        if changed:
            write_json(self._record, self)


def describe_failures(outputs: Iterable[ClipOutput]) -> list[str]:
    """Return a line for each of the commonest reasons, which names some of its clips."""
    by_reason = defaultdict(list)
    for clip_id, failure in sorted(item for output in outputs for item in output.failures.items()):
        by_reason[failure.reason].append(clip_id)
    commonest = sorted(by_reason.items(), key=lambda item: -len(item[1]))
    lines = [f"Set aside {some(ids)}: {reason}." for reason, ids in commonest[:SHOWN_REASONS]]
    if others := len(commonest[SHOWN_REASONS:]):
        lines.append(f"The failures table has {counted(others, 'other reason')}.")
    return lines


def publish_failures(by_stage: dict[str, dict[str, Failure]], views: Views) -> None:
    bundle = Bundles(views.store, FAILURES).keep_table(failure_table(by_stage))
    views.publish(FAILURES, {FAILURES: bundle.table_files()}, [bundle.folder], {})
