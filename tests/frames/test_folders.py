"""Folders of frames, from the list to a prediction."""

import numpy as np
import pytest
from PIL import Image

from clipmill import Workspace
from clipmill.engine import settings_file
from clipmill.media.errors import ClipError
from clipmill.media.sampling import sample
from clipmill.tasks.ingest.dataset import load
from clipmill.tasks.ingest.settings import DataSettings
from support import direct
from support.project import COLOURS, computed, example_plugins
from support.videos import cells, read_indices


def save(folder, name, pictures):
    folder.mkdir(parents=True, exist_ok=True)
    for number, picture in enumerate(pictures, 1):
        Image.fromarray(picture).save(folder / name.format(number))


def ground(seed):
    return (
        np.random.default_rng(seed).integers(0, 256, (8, 8, 3), np.uint8).repeat(8, 0).repeat(8, 1)
    )


def film(seed, colour="red", length=12):
    frames = np.stack([ground(seed)] * length)
    for number, frame in enumerate(frames):
        frame[16:48, 2 * number : 2 * number + 32] = COLOURS[colour]
    return frames


def photos(seed):
    return [ground([seed, number]) for number in range(12)]


def portraits(seed):
    """They resemble each other, but in no order."""
    return [ground(seed) // 4 * 3 + other // 4 for other in photos(seed)]


def listed(folder, clips=".", **others):
    settings = DataSettings.model_validate({"clips": clips, **others}, context={"base": folder})
    return load(settings).clips.set_index("clip_id")


def test_frames_are_sampled_in_natural_order(tmp_path):
    pictures = [cells(n).repeat(8, 0).repeat(8, 1) for n in range(12)]
    save(tmp_path, "frame{}.png", pictures)
    for stray in ("flow_x_{:05}.png", "flow_y_{:05}.png", "cover.png", "._frame{}.png"):
        save(tmp_path, stray, photos(0))
    got = sample(tmp_path, None, None, count=4, size=48)
    assert read_indices(got.pixels) == got.seconds.tolist() == [1, 4, 7, 10]
    assert read_indices(sample(tmp_path, 0, None, count=24, size=48).pixels)[::2] == [*range(12)]


def test_a_folder_that_cannot_be_sampled_says_why(tmp_path):
    with pytest.raises(ClipError, match="holds no pictures"):
        sample(tmp_path, None, None, count=2, size=32)
    (tmp_path / "1.jpg").touch()
    with pytest.raises(ClipError, match=r"in 1\.jpg, the file is empty"):
        sample(tmp_path, None, None, count=2, size=32)
    with pytest.raises(ClipError, match="no frame rate"):
        sample(tmp_path, 1, 2, count=2, size=32)


@pytest.mark.parametrize("name", ["frame{}.png", "{}.jpg", "img_{:05}.jpg"])
def test_a_folder_of_frames_is_one_clip(tmp_path, name):
    ids = ["test/cat/take.mp4", "train/cat/a", "train/dog/b"]
    for seed, clip_id in enumerate(ids):
        save(tmp_path / clip_id, name, film(seed))
    clips = listed(tmp_path)
    assert list(clips.index) == list(clips.path) == ids
    assert list(clips.label) == ["cat", "cat", "dog"]
    assert list(listed(tmp_path, "train/cat").index) == ["a"]
    assert listed(tmp_path, "train/cat/a").path.to_dict() == {"a": "."}


@pytest.mark.parametrize("pictures", [photos, portraits])
@pytest.mark.parametrize("name", ["{}.jpg", "img_{:05}.jpg"])
def test_numbered_photos_stay_images(tmp_path, pictures, name):
    for seed, label in enumerate(["cat", "dog"]):
        save(tmp_path / "train" / label, name, pictures(seed))
    assert listed(tmp_path).label.value_counts().to_dict() == {"cat": 12, "dog": 12}


def test_few_folders_are_judged_alone_and_many_by_their_majority(tmp_path):
    save(tmp_path / "cuts", "{}.jpg", photos(0))
    save(tmp_path / "film", "{}.jpg", film(0))
    assert len(listed(tmp_path)) == 12 + 1
    for seed in range(30):
        save(tmp_path / f"film{seed}", "{}.jpg", film(seed, length=3))
    assert len(listed(tmp_path)) == 32


def test_a_list_names_folders_or_their_pictures(tmp_path):
    for folder in ("v/cat/1", "v/cat/7"):
        save(tmp_path / folder, "{:05}.jpg", photos(0))
    (tmp_path / "folders.csv").write_text("clip_id\n1\ncat/7\n00002\n")
    found = listed(tmp_path, "folders.csv", videos="v").path.dropna()
    assert found.to_dict() == {"1": "cat/1", "cat/7": "cat/7"}
    (tmp_path / "pictures.csv").write_text("clip_id\n1/00002\n7/00003\n")
    found = listed(tmp_path, "pictures.csv", videos="v").path
    assert list(found) == ["cat/1/00002.jpg", "cat/7/00003.jpg"]


def test_folders_of_frames_are_trained_on_audited_and_predicted(tmp_path):
    workspace, data = tmp_path / "ws", tmp_path / "v"
    for seed in range(12):
        colour = list(COLOURS)[seed % 2]
        save(data / colour / f"take{seed}", "{}.png", film(seed, colour))
    save(data / "red/still", "{}.png", [film(99)[0]] * 12)
    settings = {"data.clips": ["../v"], "frames.count": 4, "frames.size": 32}
    settings_file.write(workspace, settings | example_plugins(tmp_path / "plugins"))
    assert computed(direct.run(workspace, "audit", "train").stages)["features"] == 13
    opened = Workspace(workspace)
    assert list(opened.table("audit").query("kind == 'frozen'").clip_id) == ["red/still"]
    answers = opened.predict(data / "red/take0", data / "blue/take1")
    assert [answer["label"] for answer in answers] == ["red", "blue"]

    (data / "red/take0/notes.txt").touch()
    assert computed(direct.run(workspace, "features").stages) == {}
    Image.fromarray(film(0, "blue")[1]).save(data / "red/take0/2.png")
    redone = computed(direct.run(workspace, "features").stages)
    assert redone == {"download": 1, "frames": 1, "features": 1}
