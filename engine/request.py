"""What the user asks of a workspace: which stages, under which settings."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from clipmill.engine import settings_file
from clipmill.engine.registry import STAGES, needed_for
from clipmill.engine.stage import ClipStage, Stage
from clipmill.storage.fingerprints import digest
from clipmill.storage.store import Store
from clipmill.storage.views import Views

FAILURES = "failures"
Retry = Literal["none", "temporary", "all"]
"""Which clips that failed before are tried again."""


class Request:
    """Creating one checks the settings and the stage names, and writes nothing."""

    def __init__(
        self,
        workspace: Path,
        stages: Sequence[str] = (),
        overrides: Mapping[str, Any] | None = None,
        *,
        force: bool = False,
        retry: Retry = "temporary",
    ) -> None:
        workspace = workspace.expanduser().absolute()
        self.store = Store(workspace)
        self.overrides = dict(overrides or {})
        self.settings = settings_file.load(workspace, self.overrides)
        self.own_settings = settings_file.load(workspace) if overrides else self.settings
        self.stages = needed_for(stages)
        self.forced = set(stages or STAGES) if force else set()
        self.retry = retry

    def views(self, *stages: Stage) -> Views:
        """Return where the stages' tables are published.

        Where overrides can change them, that is a trial of its own, so that the workspace's
        tables always answer to its clipmill.toml.
        """
        names = [name for stage in needed_for([s.name for s in stages]) for name in stage.uses]
        own, asked = self.own_settings.pick(*names), self.settings.pick(*names)
        changed = {key: value for key, value in asked.items() if value != own.get(key)}
        return Views(self.store, digest(changed)[:12]) if changed else Views(self.store)

    def failure_views(self) -> Views:
        """Return where the `failures` table, which all per-clip stages share, is published."""
        return self.views(*clip_stages())


def clip_stages() -> list[ClipStage[Any]]:
    return [stage for stage in STAGES.values() if isinstance(stage, ClipStage)]
