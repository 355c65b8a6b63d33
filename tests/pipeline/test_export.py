import json
import shutil

import numpy as np
import pytest

import clipmill
from clipmill.engine.errors import InputError
from support.commands import clipmill as command
from support.commands import clipmill_json
from support.project import tiny_backbone
from support.videos import write_mp4


def test_an_export_answers_like_its_workspace_after_that_is_gone(built, tmp_path):
    video, folder = built.video("c8"), tmp_path / "exports" / "model"
    expected = built.open().predict(video)
    command("export", built.workspace, folder)
    shutil.rmtree(built.workspace)
    assert clipmill.load_model(folder).predict(video) == expected
    assert clipmill_json("predict", folder, video) == expected
    files = [path for path in folder.rglob("*") if path.is_file()]
    assert {path.suffix for path in files} == {".json", ".safetensors"}
    assert not any(str(tmp_path).encode() in path.read_bytes() for path in files)
    (answer,) = clipmill.load_model(folder, models=["vote"]).predict(video)
    assert (answer["label"], answer["caption"]) == (expected[0]["label"], None)


def test_an_export_carries_the_users_own_backbone(built, tmp_path):
    built.configure(tiny_backbone(built.data / "tiny.safetensors"))
    built.run("evaluate")
    expected = built.open().predict(built.video("c8"), models=["s2vt"])
    assert built.open().export(tmp_path / "model", ["s2vt"]) == ["s2vt"]
    (built.data / "tiny.safetensors").unlink()
    moved = (tmp_path / "model").rename(tmp_path / "moved")
    assert clipmill.load_model(moved).predict(built.video("c8")) == expected


def test_an_export_of_outdated_models_says_so(built, tmp_path):
    built.edit("clips", "c0", "label", "blue")
    said = command("export", built.workspace, tmp_path / "model").stderr
    assert said.startswith("These models predate the latest changes.")


def test_an_export_writes_over_nothing(finished, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    for target in tmp_path, tmp_path / "notes.txt":
        with pytest.raises(InputError, match="exists already"):
            finished.open().export(target)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("settings.json", json.dumps({"format": 99}), "from a later clipmill"),
        ("settings.json", "[]", "missing or damaged"),
        ("checksums.json", "{}", "checksums.json is damaged"),
        ("vote/model.json", "{", "model.json is damaged"),
        ("vote/model.safetensors", "cut", "model.safetensors is damaged"),
    ],
)
def test_a_damaged_export_is_refused(finished, tmp_path, file, content, message):
    finished.open().export(tmp_path)
    (tmp_path / file).write_text(content)
    with pytest.raises(InputError, match=message):
        clipmill.load_model(tmp_path)


def flip_a_bit(file):
    content = bytearray(file.read_bytes())
    content[-5] ^= 1
    file.write_bytes(content)


def test_changed_bytes_in_an_export_are_found(finished, tmp_path):
    finished.open().export(tmp_path)
    assert clipmill_json("verify", tmp_path) == {"checked": 5, "problems": {}}
    flip_a_bit(weights := tmp_path / "vote" / "model.safetensors")
    assert clipmill_json("verify", tmp_path, status=1)["problems"] == {str(weights): "damaged"}
    with pytest.raises(InputError, match="is damaged"):
        clipmill.load_model(tmp_path)


def test_changed_bytes_in_a_workspace_neither_predict_nor_leave_it(built, tmp_path):
    flip_a_bit(next(built.workspace.glob("store/bundles/train/*/model.safetensors")))
    with pytest.raises(InputError, match="is damaged"):
        built.open().export(tmp_path / "model")


def test_there_is_nothing_to_see_in_a_blank_clip(finished, tmp_path):
    noise = np.random.default_rng(0).integers(0, 12, (6, 64, 64, 3), dtype=np.uint8)
    dark_scene = noise.copy()
    dark_scene[:, 20:30, 20:30] = 60
    clips = {"black": noise, "white": np.full_like(noise, 250), "dark": dark_scene}
    videos = [write_mp4(tmp_path / f"{name}.mp4", clip, fps=6) for name, clip in clips.items()]
    black, white, dark = finished.open().predict(*videos)
    assert black == {
        "video": str(videos[0]),
        "error": "there is nothing to see: every frame is black",
    }
    assert white["error"].startswith("there is nothing to see")
    assert dark["label"]
