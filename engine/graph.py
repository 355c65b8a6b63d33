"""The graph of stages, as their fields declare it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import get_type_hints

from clipmill.engine.errors import InputError
from clipmill.engine.output import ClipOutput, JobOutput, Output
from clipmill.engine.plugins import Plugin
from clipmill.engine.section import Section, Sections
from clipmill.engine.stage import ClipStage, Stage

FAILURES = "failures"
"""The table of clips that are set aside, which all per-clip stages share."""


@dataclass(frozen=True)
class Node:
    stage: type[Stage]
    settings: type[Section]
    output: type[Output]
    reads: dict[str, str]  # for each field that holds an output, the stage whose output it is
    plugin: Plugin

    @property
    def name(self) -> str:
        return self.stage.name

    @property
    def per_clip(self) -> bool:
        return issubclass(self.stage, ClipStage)

    @property
    def tables(self) -> tuple[str, ...]:
        return (self.name, *self.stage.tables) if self.per_clip else self.stage.tables


class Graph(dict[str, Node]):
    """The stages by name. Each comes after those that it reads."""

    def add(self, stage: type[Stage], plugin: Plugin) -> None:
        fields = get_type_hints(stage)
        settings, output = fields.pop("settings"), fields.pop("output")
        reads = {
            field: self._producer(kind, stage.name)
            for field, kind in fields.items()
            if isinstance(kind, type) and issubclass(kind, Output)
        }
        node = Node(stage, settings, output, reads, plugin)
        if settings.model_fields and not settings.section:
            raise InputError(f'{settings.__name__} needs a name: add section = "{node.name}".')
        for name in node.name, *node.tables:
            if name not in stage.revises and (name in self or name in self.owners()):
                raise InputError(f"There is a stage or table named {name!r} already.")
        self[node.name] = node

    def _producer(self, output: type[Output], reader: str) -> str:
        found = [name for name, node in self.items() if node.output is output]
        if len(found) != 1 or output in (ClipOutput, JobOutput):
            raise InputError(
                f"The {reader} stage reads a {output.__name__}, which must be the output type of "
                "exactly one stage that is registered before it."
            )
        return found[0]

    def without_idle(self, settings: Sections) -> Graph:
        busy = [node for node in self.values() if not node.stage.is_idle(settings)]
        graph = Graph()
        for node in busy:
            reads = {field: name for field, name in node.reads.items() if name in graph}
            graph[node.name] = replace(node, reads=reads)
        return graph

    def followed_by(self, node: Node) -> str | None:
        """Return the per-clip stage whose clips this one takes as they are finished."""
        earlier = [name for name in self.per_clip() if name in node.reads.values()]
        return earlier[-1] if earlier and node.per_clip else None

    def needed_for(self, names: Iterable[str]) -> list[Node]:
        """Return the named stages and those that they need."""
        needed = set(names)
        for node in reversed(self.values()):
            if node.name in needed:
                needed.update(node.reads.values())
        return [node for node in self.values() if node.name in needed]

    def per_clip(self) -> list[str]:
        return [name for name, node in self.items() if node.per_clip]

    def owners(self) -> dict[str, str]:
        """Return the stage that publishes each table, or the last to revise it."""
        owners = {table: name for name, node in self.items() for table in node.tables}
        return owners | {FAILURES: FAILURES}
