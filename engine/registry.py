"""What a workspace's plug-ins have registered. clipmill's own stages come from a plug-in too."""

import threading
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from clipmill.engine.errors import InputError
from clipmill.engine.graph import Graph
from clipmill.engine.plugins import Plugin, find_plugins
from clipmill.engine.stage import Stage

_loading = threading.Lock()


@dataclass(frozen=True)
class Registered[Spec]:
    """A model or backbone, with the plug-in that has added it."""

    spec: Spec
    plugin: Plugin


class Registry:
    """Each plug-in's `register` function is called with one."""

    def __init__(self, plugins: tuple[Plugin, ...]) -> None:
        self.plugins = plugins
        self.graph = Graph()
        self.presets: dict[str, dict[str, Any]] = {}
        self.migrations: list[str] = []  # as "module:function"
        self._specs: dict[type, dict[str, Registered[Any]]] = {}
        for self._plugin in plugins:
            with self._plugin.explaining_errors():
                self._plugin.register(self)

    def add_stage(self, stage: type[Stage]) -> None:
        self.graph.add(stage, self._plugin)

    def add(self, name: str, spec: object) -> None:
        """Register a `ModelSpec` or a `BackboneSpec` under the name that settings will use."""
        named, name = self.all(type(spec)), name.lower()
        if name in named:
            raise InputError(f"{named[name].plugin.name} has registered {name!r} already.")
        named[name] = Registered(spec, self._plugin)

    def all[Spec](self, kind: type[Spec]) -> dict[str, Registered[Spec]]:
        return self._specs.setdefault(kind, {})


def load_registry(names: Iterable[str] = (), folder: Path = Path()) -> Registry:
    """Load the installed plug-ins and the named ones. Paths count from the folder."""
    with _loading:
        return _registry(find_plugins(names, folder))


_registry = cache(Registry)
