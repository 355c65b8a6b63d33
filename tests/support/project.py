"""A tiny dataset of real video files, with a workspace that points at it."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from clipmill import Workspace
from clipmill.engine import planner, settings_file
from clipmill.engine.registry import load_registry
from clipmill.engine.request import Request
from support import direct
from support.videos import write_mp4

_DEFAULTS = settings_file.check_new(Path(__file__).with_name("unused"), {"data.clips": "."})
USUAL_GRAPH = load_registry().graph.without_idle(_DEFAULTS)
STAGES = list(USUAL_GRAPH)
EXAMPLES = Path(__file__).parents[2] / "docs" / "examples"
COLOURS = {"red": (200, 30, 30), "blue": (30, 30, 200)}
SPLITS = ["train"] * 6 + ["validate"] * 2 + ["test"] * 2
WORDS = ["a", "red", "blue", "box", "moves", "the", "is", "slides"]
SETTINGS = {
    "data.clips": "../data/clips.csv",
    "data.captions": "../data/captions.csv",
    "download.interval_seconds": 0,
    "download.backoff_seconds": 0,
    "frames.count": 2,
    "vocabulary.vectors": "../data/vectors.txt",
    "train.models": ["vote", "s2vt"],
    "train.width": 16,
    "train.epochs": 2,
    "evaluate.meteor": False,
}
CLIP_SETTINGS = {"features.backbone": "vit_base_patch32_clip_quickgelu_224.openai"}


def write_clip(path, colour="red", seed=0):
    """A box of this colour slides over a ground that no other seed has."""
    ground = np.random.default_rng(seed).integers(90, 160, (4, 4, 3), dtype=np.uint8)
    frames = np.tile(ground.repeat(16, 0).repeat(16, 1), (6, 1, 1, 1))
    for number, frame in enumerate(frames):
        frame[12:52, 4 * number : 4 * number + 40] = COLOURS[colour]
    path.parent.mkdir(parents=True, exist_ok=True)
    return write_mp4(path, frames, fps=6)


def write_vectors(path, words=WORDS):
    vectors = np.random.default_rng(0).normal(size=(len(words), 8)).round(3)
    lines = [" ".join([word, *map(str, row)]) for word, row in zip(words, vectors, strict=True)]
    path.write_text("\n".join(lines) + "\n")


def tiny_backbone(path, name="test_resnet", seed=0):
    """Return the settings of a small timm network, with random weights in a file."""
    import timm
    import torch
    from safetensors.torch import save_file

    torch.manual_seed(seed)
    save_file(timm.create_model(name).state_dict(), path)
    return {"features.backbone": name, "features.weights": str(path)}


def computed(stages):
    """The stages of a summary or a plan that compute anything, with their counts."""
    counts = {
        name: c["computed"] if isinstance(c, dict) else c.computed for name, c in stages.items()
    }
    return {name: count for name, count in counts.items() if count}


@dataclass
class Project:
    root: Path

    @classmethod
    def create(cls, root):
        project, clips, captions = cls(root), [], []
        for number, split in enumerate(SPLITS):
            colour, clip_id = list(COLOURS)[number % 2], f"c{number}"
            write_clip(project.video(clip_id), colour, number)
            clips.append((clip_id, f"videos/{clip_id}.mp4", colour, split))
            captions += [(clip_id, f"a {colour} box moves"), (clip_id, f"The box is {colour}.")]
        project.write("clips", pd.DataFrame(clips, columns=["clip_id", "path", "label", "split"]))
        project.write("captions", pd.DataFrame(captions, columns=["clip_id", "caption"]))
        write_vectors(project.data / "vectors.txt")
        project.configure()
        return project

    @property
    def data(self):
        return self.root / "data"

    @property
    def workspace(self):
        return self.root / "ws"

    def video(self, clip_id):
        return self.data / "videos" / f"{clip_id}.mp4"

    def read(self, name):
        return pd.read_csv(self.data / f"{name}.csv")

    def write(self, name, table):
        table.to_csv(self.data / f"{name}.csv", index=False)

    def edit(self, name, clip_id, column, value):
        """Change a clip's first row."""
        table = self.read(name)
        table.loc[(table["clip_id"] == clip_id).idxmax(), column] = value
        self.write(name, table)

    def add_clip(self, clip_id, seed, colour="red", split="train"):
        write_clip(self.video(clip_id), colour, seed)
        clips = self.read("clips")
        clips.loc[len(clips)] = (clip_id, f"videos/{clip_id}.mp4", colour, split)
        self.write("clips", clips)

    def configure(self, changes=None):
        """Write clipmill.toml afresh. A value of None leaves a setting out."""
        chosen = {k: v for k, v in (SETTINGS | (changes or {})).items() if v is not None}
        settings_file.write(self.workspace, chosen)

    def copy(self, root):
        shutil.copytree(self.root, root, symlinks=True)
        return Project(root)

    def plan(self, *stages, overrides=None, **options):
        return planner.plan(Request(self.workspace, stages, overrides, **options))

    def run(self, *stages, **options):
        return direct.run(self.workspace, *stages, **options)

    def update(self, *stages, **options):
        """Run, check that the plan was an upper bound, and return what was computed."""
        planned = computed(self.plan(*stages, **options))
        done = computed(self.run(*stages, **options).stages)
        assert all(count <= planned.get(name, 0) for name, count in done.items()), (planned, done)
        return done

    def open(self, overrides=None):
        return Workspace(self.workspace, overrides)

    def assert_same_tables(self, other, names=()):
        ours, theirs = self.open(), other.open()
        for name in names or Request(self.workspace).graph.owners():
            pd.testing.assert_frame_equal(
                _comparable(ours.table(name)), _comparable(theirs.table(name)), check_exact=True
            )


def _comparable(table):
    def plain(cell):
        if not isinstance(cell, np.ndarray):
            return cell
        return tuple(cell) if cell.dtype == object else cell.tobytes()

    return table.map(plain)


def example_plugins(folder):
    """Copy the examples into a folder, and return the settings that use all three."""
    import torch
    from safetensors.torch import save_file

    shutil.copytree(EXAMPLES, folder, ignore=shutil.ignore_patterns("__pycache__"))
    save_file({"mix": torch.eye(48, 16)}, folder / "mix.safetensors")
    return {
        "plugins": sorted(map(str, folder.glob("*.py"))),
        "features.backbone": "palette",
        "features.weights": str(folder / "mix.safetensors"),
        "train.models": ["strongest"],
        "train.epochs": 40,
    }
