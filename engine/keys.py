"""Turning a stage's inputs into the key of its checkpoint.

A stage's `compute` is handed one object, its inputs, and the key is a hash of that same object.
So a stage cannot read anything that is not in its key, unless it marks it as `Unkeyed`.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, fields, is_dataclass
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd

from clipmill.engine.section import Section, is_keyed
from clipmill.storage.fingerprints import digest, digest_table

type Description = dict[str, Any]
"""Inputs by name, each as a JSON value or a hash. `plan` names those that have changed."""

SEPARATOR = ", "


@dataclass(frozen=True)
class Hasher:
    hash_path: Callable[[Path, str], object]
    """Returns what stands for a path in a key. It is told the input's name, for its errors."""

    def describe(self, inputs: object) -> Description:
        """List the fields of a dataclass, and each setting of any section among them.

        Values of None are left out, so that a new optional setting invalidates nothing.
        """
        named = _named_values(inputs, getattr(inputs, "section", ""))
        return {name: self.hash(value, name) for name, value in named if value is not None}

    def hash(self, value: Any, name: str = "") -> Any:
        """Return plain values as they are, and a hash of the content of anything else."""
        if value is None or isinstance(value, str | int | float):
            return value
        if isinstance(own := getattr(value, "digest", None), str):  # a row, or a stored file
            return own
        if isinstance(value, list | tuple):
            return [self.hash(item, name) for item in value]
        if isinstance(value, Path):
            return self.hash_path(value, name)
        if isinstance(value, pd.DataFrame):
            return digest_table(value)
        if isinstance(value, Mapping):
            return digest({key: self.hash(item, name) for key, item in value.items()})
        if isinstance(value, Section) or is_dataclass(value):
            return digest(*(self.hash(item, field) for field, item in _keyed_values(value)))
        raise TypeError(f"A {type(value).__name__} cannot be part of a key. Mark it as Unkeyed.")


def _named_values(inputs: object, section: str) -> Iterator[tuple[str, Any]]:
    for field, value in _keyed_values(inputs):
        name = f"{section}.{field}" if section else field.replace("_", " ")
        if isinstance(value, Section) or (is_dataclass(value) and hasattr(value, "section")):
            yield from _named_values(value, value.section or name)
        else:
            yield name, value


def _keyed_values(inputs: object) -> Iterator[tuple[str, Any]]:
    kind: type = type(inputs)
    return ((name, getattr(inputs, name)) for name in _keyed_fields(kind))


@cache
def _keyed_fields(kind: type) -> list[str]:
    if issubclass(kind, Section):
        return kind.keyed_fields()
    assert is_dataclass(kind), f"The inputs of a stage must be a dataclass, not a {kind.__name__}."
    return [field.name for field in fields(kind) if is_keyed(field.type)]


def clip_key(shared_digest: str, clip_digest: str) -> str:
    return digest(shared_digest, clip_digest)


def merge(descriptions: Iterable[Description]) -> Description:
    """Describe several parts as one. Where their values differ, all are listed."""
    values: dict[str, list[Any]] = {}
    for description in descriptions:
        for name, value in description.items():
            values.setdefault(name, []).append(value)
    return {
        name: each[0] if each.count(each[0]) == len(each) else SEPARATOR.join(map(str, each))
        for name, each in values.items()
    }


def changed_inputs(before: Description, now: Description) -> str:
    """Say which inputs differ, or return an empty string."""
    names = [name for name in now | before if before.get(name) != now.get(name)]
    return f"{', '.join(names)} changed" if names else ""
