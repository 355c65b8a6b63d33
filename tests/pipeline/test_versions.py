"""A stage whose output changes must have a new version, or users keep their stale checkpoints."""

import pytest

from clipmill.engine.registry import load_registry
from support.outputs import differences, outputs, recorded, versions


@pytest.fixture(scope="module")
def present(tmp_path_factory):
    return outputs(tmp_path_factory.mktemp("outputs"))


@pytest.mark.parametrize("stage", load_registry().graph)
def test_output_changes_only_with_the_version(present, stage):
    before = recorded()[stage]
    assert before["versions"] == versions(stage), "Run tests/fixtures/record_outputs.py."
    changed = differences(stage, before["output"], present[stage])
    assert not changed, f"The output of {stage} has changed. Raise its version."
