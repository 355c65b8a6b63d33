"""Scores on the test clips whose scene is not in training."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from clipmill import Workspace
from clipmill.engine import settings_file
from clipmill.media.thumbnails import background
from clipmill.tasks.evaluate import scenes
from support import direct
from support.project import COLOURS, WORDS, computed, example_plugins, write_vectors
from support.videos import write_mp4


def film(camera, take=0, colour="red"):
    """A box crosses a camera's view, at a height and in a light that change with each take."""
    view = np.random.default_rng(camera).integers(60, 200, (16, 16), np.uint8)
    chance = np.random.default_rng([camera, take])
    lit = np.array(Image.fromarray(view).resize((64, 64)).convert("RGB")) * chance.uniform(0.6, 1.2)
    frames = (lit + chance.normal(0, 4, (4, 64, 64, 3))).clip(0, 255).astype(np.uint8)
    top = chance.integers(32)
    for number, frame in enumerate(frames):
        frame[top : top + 32, 13 * number : 13 * number + 24] = COLOURS[colour]
    return frames


def letterboxed(frames):
    return np.pad(frames, [(0, 0), (13, 13), (5, 5), (0, 0)])


def with_banner(frames):
    return np.pad(frames, [(0, 0), (0, 20), (0, 0), (0, 0)], constant_values=250)


@pytest.mark.parametrize("framed", [np.asarray, letterboxed, with_banner])
def test_only_takes_from_one_camera_match(framed):
    cameras = np.arange(60) // 3
    pictures = [background(framed(film(camera, take))) for take, camera in enumerate(cameras)]
    vectors = scenes.edge_vectors(np.array(pictures))
    assert np.array_equal(vectors @ vectors.T >= scenes.SAME_SCENE, cameras[:, None] == cameras)


def test_featureless_pictures_match_nothing():
    plain = np.array([np.full((32, 32), level, np.uint8) for level in (0, 128, 255)])
    vectors = scenes.edge_vectors(plain)
    assert np.abs(vectors @ vectors.T).max() < 0.01


def run(folder, test_cameras, **settings):
    """Cameras 0 to 3 are in training and 4 in validation. The label of clip 15 is wrong."""
    cameras = [*[0, 1, 2, 3] * 3, 4, 4, *test_cameras]
    rows = []
    for take, camera in enumerate(cameras):
        colour, label = list(COLOURS)[take % 2], list(COLOURS)[(take + (take == 15)) % 2]
        if not (path := folder / f"{take}-{camera}.mp4").exists():
            write_mp4(path, film(camera, take, colour), fps=4)
        split = "train" if take < 12 else "validate" if take < 14 else "test"
        rows.append((f"c{take}", path.name, label, split, f"a {label} box moves"))
    table = pd.DataFrame(rows, columns=["clip_id", "path", "label", "split", "caption"])
    if settings.pop("several", False):
        table["labels"] = table.pop("label") + ";box"
    table.to_csv(folder / "clips.csv", index=False)
    write_vectors(folder / "vectors.txt", WORDS)
    if not (folder / "ws").exists():
        given = {"data.clips": "../clips.csv", "vocabulary.vectors": "../vectors.txt"}
        given |= {"frames.count": 4, "frames.size": 64, "evaluate.meteor": False}
        settings_file.write(folder / "ws", given | example_plugins(folder / "plugins") | settings)
    return direct.run(folder / "ws", "report"), Workspace(folder / "ws")


def test_new_scenes_are_scored_beside_all_test_clips(tmp_path, monkeypatch):
    monkeypatch.setattr(scenes, "CHUNK_CLIPS", 3)
    summary, opened = run(tmp_path, [4, 9, 0, 1, 2], **{"train.models": ["strongest", "s2vt"]})
    predictions, metrics = opened.table("predictions"), opened.table("metrics")
    assert set(predictions.query("new_scene == True").clip_id) == {"c14", "c15"}
    assert predictions.new_scene.isna().equals(predictions.split == "validate")
    assert metrics.new_scene_value.isna().equals(metrics.split == "validate")
    test = metrics.query("split == 'test'").set_index("metric")
    assert test.index.is_unique
    assert list(test.loc["accuracy", ["value", "scored", "new_scene_value"]]) == [0.8, 5, 0.5]
    assert set(test.new_scene_clips) == {2}
    assert test.new_scene_value["bleu1"] != test.value["bleu1"]
    (shown,) = (row for row in summary.scores if row["metric"] == "Accuracy")
    assert (shown["score"], shown["on new scenes"]) == ("80.0", "50.0 (9.5 to 90.5), 2 clips")
    assert "9.5\N{EN DASH}90.5" in (tmp_path / "ws/report.html").read_text()


def test_scenes_follow_a_change_of_the_test_clips(tmp_path):
    summary, opened = run(tmp_path, [7, 8, 9], several=True)
    test = opened.table("metrics").query("split == 'test'")
    assert test.new_scene_value.equals(test.value)
    assert "on new scenes" not in summary.scores[0]
    assert "new scenes" not in (tmp_path / "ws/report.html").read_text()

    summary, opened = run(tmp_path, [0, 1, 2], several=True)
    assert "train" not in computed(summary.stages)
    test = opened.table("metrics").query("split == 'test'")
    assert test.new_scene_value.isna().all()
    assert {row["on new scenes"] for row in summary.scores} == {"none is new"}
    assert "scene is in training" in (tmp_path / "ws/report.html").read_text()
