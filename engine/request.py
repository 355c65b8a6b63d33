"""What the user asks of a workspace: which stages, under which settings."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from clipmill.engine import settings_file
from clipmill.engine.errors import InputError
from clipmill.engine.failures import Retry
from clipmill.engine.graph import FAILURES
from clipmill.engine.stage import Context, Stage
from clipmill.storage.fingerprints import FileHashes, digest
from clipmill.storage.store import Store
from clipmill.storage.views import Views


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
        self.settings, self.registry = settings_file.load_with_registry(workspace, self.overrides)
        self.own_settings = settings_file.load(workspace) if overrides else self.settings
        known = self.registry.graph
        for name in stages:
            if name not in known:
                raise InputError(f"There is no stage {name!r}. The stages are {', '.join(known)}.")
        self.graph = known.without_idle(self.settings)
        self.only_idle = [] if self.graph.keys() & stages else list(stages)
        # A run of idle stages alone still lists the clips, and so checks the settings.
        wanted = [next(iter(self.graph))] if self.only_idle else stages or self.graph
        self.nodes = self.graph.needed_for(wanted)
        self.forced = set(stages or self.graph) if force else set()
        self.retry = retry

    def views(self, stage: str) -> Views:
        """Return where a stage's tables are published.

        Where overrides can change them, that is a trial of its own, so that the workspace's
        tables always answer to its clipmill.toml.
        """
        changed: dict[str, Any] = {}
        if self.settings.plugins != self.own_settings.plugins:
            changed["plugins"] = self.settings.plugins
        stages = self.graph.per_clip() if stage == FAILURES else [stage]
        for node in self.registry.graph.needed_for(stages):  # an override may have made one idle
            asked = self.settings.of(node.settings)
            own = getattr(self.own_settings, asked.section, None)
            before = own.keyed_values() if own else {}
            changed |= {k: v for k, v in asked.keyed_values().items() if v != before.get(k)}
        return Views(self.store, digest(changed)[:12]) if changed else Views(self.store)

    def create_stages(self) -> dict[str, Stage]:
        """Hand each needed stage its settings, and the outputs that it declares, still empty."""
        stages: dict[str, Stage] = {}
        hashes, device = FileHashes(self.store.root / "hashes.json"), self.settings.device
        for node in self.registry.graph.values():
            name, settings = node.name, self.settings.of(node.settings)
            read: dict[str, Any] = {field: stages[s].output for field, s in node.reads.items()}
            stages[name] = node.stage(
                settings=settings,
                output=node.output(name, settings),
                context=Context(self.store, device, self.settings.workers, name in self.forced),
                hashes=hashes,
                views=self.views(name),
                **read,
            )
        return {node.name: stages[node.name] for node in self.nodes}

    def revised_tables(self, stage: str) -> set[str]:
        """Return those of a stage's tables of which a later stage has published its own version."""
        views, graph = self.views(stage), self.registry.graph
        later = list(graph.values())[list(graph).index(stage) + 1 :]
        records = (views.record(node.name) for node in later if node.stage.revises)
        return {table for record in records if record for table in record["tables"]}

    def withdraw_idle_stages(self) -> None:
        """Remove the tables that stages have left from when the settings asked for them."""
        for name in self.registry.graph.keys() - self.graph.keys():
            self.views(name).withdraw(name)
