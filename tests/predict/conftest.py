import numpy as np
import pytest

from support.project import COLOURS, Project, example_plugins
from support.videos import write_mp4

FPS = 6


@pytest.fixture(scope="package")
def trained(tmp_path_factory):
    """Models of red and blue boxes, from clips of one second. Tests must leave it unchanged."""
    project = Project.create(tmp_path_factory.mktemp("predict"))
    for seed in range(10, 50):
        split = "train" if seed < 30 else "validate"
        project.add_clip(f"c{seed}", seed, list(COLOURS)[seed % 2], split)
    clips = project.read("clips")
    captions = clips["label"].map({"red": "red moves", "blue": "blue slides"})
    project.write("captions", clips[["clip_id"]].assign(caption=captions))
    settings = {"train.models": ["kernel", "mean-pool"], "frames.count": 4, "frames.size": 32}
    settings |= {"train.width": 64, "train.epochs": 30}
    project.configure(example_plugins(project.root / "plugins") | settings)
    project.run("train")
    return project


@pytest.fixture
def record(tmp_path):
    """Return a function that films (colour, seconds) scenes from one fixed camera."""

    def pictures(colour, seconds):
        for number in range(round(seconds * FPS)):
            picture = np.full((64, 64, 3), 0 if colour == "black" else 125, np.uint8)
            if colour != "black":
                left = 4 * (number % 6)
                picture[12:52, left : left + 40] = COLOURS[colour]
            yield picture

    def record(*scenes, name="recording.mp4"):
        return write_mp4(tmp_path / name, (p for s in scenes for p in pictures(*s)), FPS)

    return record
