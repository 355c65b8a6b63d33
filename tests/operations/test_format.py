"""A workspace or an export that an earlier clipmill stored keeps its value."""

import json
import tarfile
from pathlib import Path

import pytest
from safetensors.torch import load_file, save_file

import clipmill
from clipmill.engine.errors import InputError
from clipmill.media.sampling import sample
from clipmill.storage import upkeep
from clipmill.storage.store import FORMAT, Store
from support.project import Project, computed

FIXTURES = Path(__file__).parents[1] / "fixtures"
CLIPS = ["c0", "c1", "c6", "c9"]
# Cheap stages may have new versions by now.
pytestmark = pytest.mark.filterwarnings("ignore::clipmill.OutdatedWarning")


def unpack(name, folder):
    with tarfile.open(FIXTURES / f"{name}.tar.xz") as archive:
        archive.extractall(folder)
    return Project(folder)


@pytest.fixture
def stored(tmp_path):
    return unpack("format-1", tmp_path)


@pytest.fixture(params=range(1, FORMAT + 1), ids="format {}".format)
def linked(request, tmp_path):
    """See `fixtures/make_workspace.py`."""
    return unpack(f"format-{request.param}-links", tmp_path)


def is_whole(project):
    return not list(upkeep.damage(upkeep.checksums(Store(project.workspace)).items()))


def test_format_1_opens_whole(stored):
    assert is_whole(stored)
    workspace = stored.open()
    tables = {path.name: workspace.table(path.name) for path in stored.workspace.glob("tables/*")}
    for name in "clips", "download", "frames", "features":
        assert list(tables[name]["clip_id"]) == CLIPS
    assert len(tables["captions"]) == 8
    assert set(tables["metrics"]["model"]) == {"vote"}
    decoded = sample(stored.video("c9"), None, None, count=1, size=224).pixels
    assert workspace.frames("c9") == pytest.approx(decoded, abs=4)
    assert workspace.features("c9", "pool5").shape == (1, 7, 7, 512)


def test_run_on_format_1_recomputes_no_downloads_or_features(stored):
    stages = stored.run().stages
    for name in "download", "features":
        assert (stages[name]["computed"], stages[name]["reused"]) == (0, len(CLIPS))
    assert (stored.workspace / "report.html").exists()
    assert not any(path.is_symlink() for path in stored.workspace.glob("tables/*"))
    assert is_whole(stored)


def test_links_signed_afresh_keep_their_downloads_and_corrections(linked):
    for name in "clips", "captions":
        file = linked.data / f"{name}.csv"
        file.write_text(file.read_text().replace("first-secret", "second-secret"))
    stages = linked.run("features").stages
    for name in "download", "features":
        assert (stages[name]["computed"], stages[name]["reused"]) == (0, len(CLIPS))
    workspace = linked.open()
    clips = workspace.table("clips")
    assert [clip_id.split("/")[-1] for clip_id in clips["clip_id"]] == [f"{c}.mp4" for c in CLIPS]
    assert list(clips["label"]) == ["red", "blue", "red", "red"]
    assert sorted(workspace.table("raw_captions")["raw"]) == ["a", "a box", "b"]
    assert Store(linked.workspace).format == FORMAT

    for manifest in linked.workspace.glob("store/shards/download/*.json"):
        manifest.unlink()
    assert linked.run("features").stages["features"]["reused"] == len(CLIPS)


def test_stored_and_exported_models_answer_as_they_did(linked):
    expected = json.loads((linked.root / "answer.json").read_text())
    expected["probability"] = pytest.approx(expected["probability"], abs=0.01)
    for model in linked.open(), clipmill.load_model(linked.root / "export"):
        (answer,) = model.predict(linked.video("c9"))
        assert answer | {"video": "c9"} == expected


@pytest.mark.parametrize("value", [float("nan"), 3e38])
def test_an_export_without_checksums_gives_no_answer_that_is_not_finite(tmp_path, value):
    project = unpack("format-1-links", tmp_path)
    file = tmp_path / "export" / "vote" / "model.safetensors"
    save_file({name: weight.clone().fill_(value) for name, weight in load_file(file).items()}, file)
    with pytest.raises(InputError, match="not finite"):
        clipmill.load_model(tmp_path / "export").predict(project.video("c9"))


def test_format_1_with_two_backbones_keeps_the_features_of_each(tmp_path):
    project = unpack("format-1-backbones", tmp_path)
    before = project.open().table("features")
    assert computed(project.run("features").stages).keys() <= {"ingest", "frames"}
    assert project.open().table("features").map(bytes_of).equals(before.map(bytes_of))
    only_vgg = {"features.backbone": "vgg16", "features.weights": []}
    assert project.update("features", overrides=only_vgg) == {}
    assert is_whole(project)


def bytes_of(cell):
    return cell if isinstance(cell, str) else cell.tobytes()
