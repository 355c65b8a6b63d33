"""What `init` accepts and prints."""

import tomllib
from pathlib import Path

import numpy as np
import pytest

from clipmill import Workspace
from clipmill.cli import app
from clipmill.engine.errors import InputError
from support import direct
from support.project import write_clip


@pytest.fixture
def init(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(arguments):
        app(["init", *arguments.split()], standalone_mode=False)
        return capsys.readouterr()

    return run


def written_lists():
    return [
        Path(p).name for p in tomllib.loads(Path("ws/clipmill.toml").read_text())["data"]["clips"]
    ]


@pytest.mark.parametrize(
    "arguments",
    [
        "ws --clips a.csv b.csv c.csv",
        "ws --clips a.csv --clips b.csv --clips c.csv",
        "ws --clips=a.csv b.csv --set frames.count=2 --clips c.csv",
        "--clips a.csv b.csv c.csv ws",
        "--clips a.csv b.csv c.csv --set frames.count=2 ws",
    ],
)
def test_several_lists(init, arguments):
    for name in "abc":
        Path(f"{name}.csv").write_text(f"path\n{name}.mp4\n")
    assert "Layout of a.csv; b.csv; c.csv: table" in init(arguments).out
    assert written_lists() == ["a.csv", "b.csv", "c.csv"]


def test_it_prints_the_layout_roles_counts_examples_and_notes(init):
    rows = [f"class{n % 2},video{n // 2:06},{n},{n + 10},test" for n in range(6)]
    lines = ["label,youtube_id,time_start,time_end,split", *rows, "class0,video000009,5,1,test"]
    Path("k.csv").write_text("\n".join(lines))
    said = [" ".join(line.split()) for line in init("ws --clips k.csv").out.splitlines()]
    assert {
        "Layout of k.csv: Kinetics",
        "start <- time_start",
        "6 clips, 3 videos, 2 classes, 0 captions",
        "Splits: 0 train, 0 validate, 6 test",
        "Clips' files: 0 found, 6 to download, 0 missing",
    } <= set(said)
    assert sum(line.startswith("video00000") for line in said) == 3
    assert any(line.startswith("Set aside 1 bad row") for line in said)


def test_it_describes_a_folder(init):
    for name in "cats", "dogs":
        Path("videos", name).mkdir(parents=True)
        Path("videos", name, f"{name}.mp4").touch()
    said = init("ws --clips videos").out
    assert "Layout of videos: folder" in said
    assert "2 clips, 2 videos, 2 classes" in said
    assert "2 found" in said


def test_times_that_are_not_understood_stop_it_until_they_have_a_role(init):
    Path("a.csv").write_text("path,onset,offset\na.mp4,1,2\n")
    with pytest.raises(InputError, match="'onset'"):
        init("ws --clips a.csv")
    assert not Path("ws").exists()
    said = init("ws --clips a.csv --set data.columns.start=onset --set data.columns.end=offset").out
    assert "<- offset" in said
    columns = tomllib.loads(Path("ws/clipmill.toml").read_text())["data"]["columns"]
    assert columns == {"start": "onset", "end": "offset"}


def test_a_folder_may_be_filled_later(init):
    Path("videos").mkdir()
    assert "holds no videos" in init("ws --clips videos").err
    assert written_lists() == ["videos"]


def test_a_run_cuts_actions_from_the_videos_and_follows_the_class_list(init):
    write_clip(Path("videos/AAAA1.mp4"))
    Path("Charades_v1_train.csv").write_text(
        "id,subject,scene,actions\nAAAA1,S1,Hall,c001 0.00 0.40;c002 0.50 1.00\n"
    )
    init("ws --clips Charades_v1_train.csv --videos videos --set frames.count=2")
    direct.run(Path("ws"), "frames")
    first, second = (Workspace("ws").frames(f"AAAA1_{number}") for number in (0, 1))
    assert not np.array_equal(first, second)
    Path("Charades_v1_classes.txt").write_text("c001 Sitting\nc002 Standing\n")
    direct.run(Path("ws"), "ingest")
    assert Workspace("ws").table("clips")["label"].tolist() == ["Sitting", "Standing"]
