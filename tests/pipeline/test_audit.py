import shutil

import av
import numpy as np
import pandas as pd
import pytest

from clipmill.engine.errors import InputError
from support.commands import clipmill_json
from support.project import Project, write_clip
from support.videos import write_mp4

FRUIT = {"red": ["cherry", "tomato", "ruby"], "blue": ["ocean", "sky", "sapphire"]}
HOSTILE = "=1+1<script>"


@pytest.fixture(scope="module")
def faulty(tmp_path_factory):
    """Forty clips with one fault of each kind, and the same faults in the test split."""
    project = Project.create(tmp_path_factory.mktemp("faulty"))
    for number in range(10, 40):
        project.add_clip(f"c{number}", number, list(FRUIT)[number % 2])
    clips = project.read("clips")
    captions = [
        (clip_id, f"a {label} {thing} box")
        for clip_id, label in zip(clips["clip_id"], clips["label"], strict=True)
        for thing in FRUIT[label]
    ]
    captions += [("c12", "the blue ocean sky"), ("c8", "the blue ocean sky")]
    project.write("captions", pd.DataFrame(captions, columns=["clip_id", "caption"]))
    for clip_id in "c11", "c9":
        project.edit("clips", clip_id, "label", "red")

    for number, (clip_id, split) in enumerate(
        [("copy", "test"), (HOSTILE, "train"), ("still", "train")]
    ):
        project.add_clip(clip_id, 100 + number, split=split)
    with av.open(project.video("c2")) as container:
        frames = [f.to_ndarray(width=96, height=80, format="rgb24") for f in container.decode()]
    write_mp4(project.video("copy"), (0.9 * np.array(frames)).astype(np.uint8), fps=6)
    write_mp4(project.video(HOSTILE), np.full((6, 64, 64, 3), 3, np.uint8), fps=6)
    with av.open(write_clip(project.video("still"), "red", 200)) as container:
        picture = next(container.decode()).to_ndarray(format="rgb24")
    write_mp4(project.video("still"), np.array([picture] * 6), fps=6)
    project.run()
    return project


@pytest.fixture
def copy(faulty, tmp_path):
    return faulty.copy(tmp_path / "copy")


def test_each_fault_is_found_and_no_model_judges_the_test_split(faulty):
    found = faulty.open().table("audit")
    assert found.groupby("kind")["clip_id"].agg(list).to_dict() == {
        "duplicate": ["c2"],
        "black": [HOSTILE],
        "frozen": ["still"],
        "label": ["c11"],
        "caption": ["c12"],
    }
    assert found["other"].dropna().tolist() == ["copy"]


def test_the_pages_show_thumbnails_and_keep_text_as_text(faulty):
    for page in "audit.html", "report.html":
        html = (faulty.workspace / page).read_text()
        assert 'alt="Frames of c11" src="data:image/jpeg' in html
        assert "=1+1&lt;script&gt;" in html
        assert "<script>" not in html
    assert f"drop,'{HOSTILE}," in (faulty.workspace / "suggestions.csv").read_text()


def test_nothing_changes_until_the_suggestions_become_corrections(copy):
    assert copy.update() == {}
    shutil.copy(copy.workspace / "suggestions.csv", copy.data / "fixes.csv")
    copy.configure({"data.corrections": "../data/fixes.csv"})
    assert not copy.update().keys() & {"download", "frames", "features"}
    workspace = copy.open()
    labels = workspace.table("clips").set_index("clip_id")["label"]
    assert labels["c11"] == "blue"
    assert not {"c2", HOSTILE, "still"} & set(labels.index)
    assert len(workspace.table("captions").query("clip_id == 'c12'")) == 3
    assert workspace.table("audit").empty
    assert "The audit found nothing" in (copy.workspace / "report.html").read_text()


def test_a_label_that_the_user_has_confirmed_is_left_alone(copy):
    (copy.data / "fixes.csv").write_text("action,target,value\nlabel,c11,red\n")
    copy.configure({"data.corrections": "../data/fixes.csv"})
    assert copy.update("audit")["audit"] == 1
    assert "label" not in set(copy.open().table("audit")["kind"])


def test_edited_suggestions_are_never_lost(copy):
    written = copy.workspace / "suggestions.csv"
    with pytest.raises(InputError, match="run `clipmill accept`"):
        copy.run(overrides={"data.corrections": "suggestions.csv"})
    copy.edit("clips", "c11", "label", "blue")
    copy.run("audit")
    assert not list(copy.workspace.glob("*edited*"))
    written.write_text("action,target,value\ndrop,c1,\n")
    notes = copy.run("audit").notes
    (kept,) = copy.workspace.glob("suggestions-edited-*.csv")
    assert kept.read_text() == "action,target,value\ndrop,c1,\n"
    assert any(kept.name in note for note in notes)


def test_scores_say_how_many_held_out_clips_were_corrected(built):
    built.add_clip("extra", 50, split="test")
    fixes = "action,target,value\nlabel,c8,blue\ndrop,extra,\nlabel,c0,blue\n"
    (built.data / "fixes.csv").write_text(fixes)
    built.configure({"data.corrections": "../data/fixes.csv"})
    scores = built.run().scores
    corrected = built.open().table("metrics").groupby(["split", "task"])["corrected"].max()
    assert corrected["test"].to_dict() == {"caption": 1, "class": 2}
    assert corrected["validate"].sum() == 0
    assert {row["model"]: row["corrected"] for row in scores} == {"vote": "2", "s2vt": "1"}
    assert "2 corrected or dropped" in (built.workspace / "report.html").read_text()


def test_the_command_prints_the_findings(copy):
    printed = clipmill_json("audit", copy.workspace)
    (label,) = (row for row in printed["findings"] if row["kind"] == "label")
    assert (label["action"], label["target"], label["value"]) == ("label", "c11", "blue")
    assert printed["files"][1] == str(copy.workspace / "suggestions.csv")
