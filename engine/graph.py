"""The graph of stages, as their fields declare it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import get_type_hints

from clipmill.engine.errors import InputError
from clipmill.engine.output import ClipOutput, JobOutput, Output
from clipmill.engine.plugins import Plugin
from clipmill.engine.section import Section
from clipmill.engine.stage import ClipStage, Stage

FAILURES = "failures"
"""The table of clips that are set aside, which all per-clip stages share."""


@dataclass(frozen=True)
class Node:
    stage: type[Stage]
    settings: type[Section]
    output: type[Output]
    reads: dict[str, str]  # for each field that holds an output, the stage whose output it is
    follows: str | None  # the per-clip stage whose clips it takes as they are finished
    plugin: Plugin

    @property
    def name(self) -> str:
        return self.stage.name

    @property
    def per_clip(self) -> bool:
        return issubclass(self.stage, ClipStage)

    @property
    def tables(self) -> tuple[str, ...]:
        return (self.name,) if self.per_clip else self.stage.tables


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
        per_clip = [name for name in self if name in reads.values() and self[name].per_clip]
        follows = per_clip[-1] if per_clip and issubclass(stage, ClipStage) else None
        node = Node(stage, settings, output, reads, follows, plugin)
        if settings.model_fields and not settings.section:
            raise InputError(f'{settings.__name__} needs a name: add section = "{node.name}".')
        for name in node.name, *node.tables:
            if name in self or name in self.owners():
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

    def needed_for(self, names: Sequence[str]) -> list[Node]:
        """Return the named stages (all, if none is named) and those that they need."""
        for name in names:
            if name not in self:
                raise InputError(f"There is no stage {name!r}. The stages are {', '.join(self)}.")
        needed = set(names or self)
        for node in reversed(self.values()):
            if node.name in needed:
                needed.update(node.reads.values())
        return [node for node in self.values() if node.name in needed]

    def per_clip(self) -> list[str]:
        return [name for name, node in self.items() if node.per_clip]

    def owners(self) -> dict[str, str]:
        """Return the stage that publishes each table."""
        owners = {table: name for name, node in self.items() for table in node.tables}
        return owners | {FAILURES: FAILURES}
