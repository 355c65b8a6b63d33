"""However a workspace got here, its tables are those of a run from nothing."""

import random
import shutil

import pytest

from clipmill.storage import upkeep
from clipmill.storage.garbage import delete, garbage
from clipmill.storage.store import Store
from support.project import Project, write_clip


def some_clip(project, chance):
    # The first two stay, so that both classes can always be trained.
    return chance.choice(list(project.read("clips")["clip_id"][2:]))


def add(project, chance):
    seed = chance.randrange(100, 10**6)
    project.add_clip(f"n{seed}", seed, split=chance.choice(["train", "test"]))


def remove(project, chance):
    project.write(
        "clips", project.read("clips").query(f"clip_id != '{some_clip(project, chance)}'")
    )


def replace_video(project, chance):
    write_clip(project.video(some_clip(project, chance)), "blue", chance.randrange(100, 103))


def copy_video(project, chance):
    shutil.copy(project.video("c0"), project.video(some_clip(project, chance)))


def break_video(project, chance):
    project.video(some_clip(project, chance)).write_bytes(b"")


def relabel(project, chance):
    project.edit("clips", some_clip(project, chance), "label", chance.choice(["red", "blue"]))


def recaption(project, chance):
    project.edit("captions", "c1", "caption", chance.choice(["a box slides", "a blue box"]))


def reconfigure(project, chance):
    project.configure({"frames.count": chance.choice([1, 2]), "train.seed": chance.randrange(2)})


def run(project, chance):
    project.update(chance.choice(["frames", "features", "train", "evaluate"]))


def trial(project, chance):
    project.update("features", overrides={"data.limit": chance.randrange(3, 6)})


def collect(project, chance):
    delete(garbage(Store(project.workspace), keep_days=0, downloads=True))


EDITS = [add, remove, replace_video, copy_video, break_video, relabel, recaption, reconfigure]


@pytest.mark.parametrize("seed", range(4))
def test_tables_equal_those_of_a_run_from_nothing(built, tmp_path, seed):
    chance = random.Random(seed)
    for edit in chance.sample(EDITS, 6):
        edit(built, chance)
        for step in chance.sample([run, run, trial, collect], 2):
            step(built, chance)
    built.update("evaluate", "audit")
    collect(built, chance)

    scratch = Project(tmp_path / "scratch")
    shutil.copytree(built.data, scratch.data)
    scratch.workspace.mkdir()
    shutil.copy(built.workspace / "clipmill.toml", scratch.workspace)
    scratch.run("evaluate", "audit")
    built.assert_same_tables(scratch)
    assert built.update("evaluate", "audit") == {}
    assert list(upkeep.damage(upkeep.checksums(Store(built.workspace)).items())) == []
