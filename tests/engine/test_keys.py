"""Whatever `compute` is handed is in its key, unless it is marked."""

from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clipmill.engine.keys import Hasher, changed_inputs
from clipmill.engine.section import Section, Unkeyed
from clipmill.storage.fingerprints import digest, digest_file

hasher = Hasher(lambda path, _: digest_file(path))


class Tuning(Section):
    section = "tuning"
    width: int = 1
    workers: Unkeyed[int] = 1
    extra: int | None = None


@dataclass(frozen=True)
class Inputs:
    training_captions: object = "a"
    settings: Tuning = Tuning()  # noqa: RUF009
    folder: Unkeyed[Path] = Path("nowhere")


def test_inputs_are_named_as_plan_shows_them():
    assert hasher.describe(Inputs()) == {"training captions": "a", "tuning.width": 1}
    changed = Inputs("b", Tuning(extra=0, workers=9), Path("elsewhere"))
    reason = changed_inputs(hasher.describe(Inputs()), hasher.describe(changed))
    assert reason == "training captions, tuning.extra changed"


scalars = st.integers() | st.text(max_size=3)
tables = st.lists(st.integers(0, 3), max_size=3).map(lambda rows: pd.DataFrame({"n": rows}))
values = st.recursive(
    scalars | tables,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner),
    max_leaves=5,
)


def plain(value):
    if isinstance(value, pd.DataFrame):
        return "table", list(value["n"])
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    return list(map(plain, value)) if isinstance(value, list) else value


@given(values, values)
@settings(derandomize=True, deadline=None)
def test_keys_differ_exactly_when_the_inputs_do(one, other):
    keys = [digest(hasher.describe(replace(Inputs(), training_captions=v))) for v in (one, other)]
    assert (keys[0] == keys[1]) == (plain(one) == plain(other))


def test_a_path_stands_for_its_content(tmp_path):
    for name, text in {"a": "same", "b": "same", "c": "other"}.items():
        (tmp_path / name).write_text(text)
    a, b, c = (hasher.describe(Inputs(tmp_path / name)) for name in "abc")
    assert a == b != c


def test_what_cannot_be_hashed_is_refused():
    with pytest.raises(TypeError, match="cannot be part of a key"):
        hasher.describe(Inputs(object()))
