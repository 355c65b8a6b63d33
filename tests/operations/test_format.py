"""A workspace that an earlier clipmill stored keeps its value."""

import tarfile
from pathlib import Path

import pytest

from clipmill.storage import upkeep
from clipmill.storage.store import Store
from clipmill.tasks.frames.sampling import sample
from support.project import Project

ARCHIVE = Path(__file__).parents[1] / "fixtures" / "format-1.tar.xz"
CLIPS = ["c0", "c1", "c6", "c9"]


@pytest.fixture
def stored(tmp_path):
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(tmp_path, filter="data")
    return Project(tmp_path)


# Cheap stages may have new versions by now.
@pytest.mark.filterwarnings("ignore::clipmill.OutdatedWarning")
def test_format_1_opens_whole(stored):
    assert list(upkeep.damage(upkeep.checksums(Store(stored.workspace)).items())) == []
    workspace = stored.open()
    tables = {path.name: workspace.table(path.name) for path in stored.workspace.glob("tables/*")}
    for name in "clips", "download", "frames", "features":
        assert list(tables[name]["clip_id"]) == CLIPS
    assert len(tables["captions"]) == 8
    assert set(tables["metrics"]["model"]) == {"vote"}
    decoded = sample(stored.video("c9"), None, None, count=1, size=224).pixels
    assert workspace.frames("c9") == pytest.approx(decoded, abs=4)
    assert workspace.features("c9", "pool5").shape == (1, 7, 7, 512)


def test_run_on_format_1_recomputes_no_frames_or_features(stored):
    stages = stored.run().stages
    for name in "download", "frames", "features":
        assert (stages[name]["computed"], stages[name]["reused"]) == (0, len(CLIPS))
    assert (stored.workspace / "report.html").exists()
