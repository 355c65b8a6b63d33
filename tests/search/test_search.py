"""Searching by words and by example, with the real CLIP and nothing trained."""

import shutil

import numpy as np
import pandas as pd
import pytest

from clipmill import OutdatedWarning
from clipmill.engine.errors import InputError
from clipmill.storage.bundles import Bundles
from clipmill.storage.garbage import garbage
from clipmill.storage.store import Store
from support.commands import clipmill, clipmill_json
from support.project import CLIP_SETTINGS, COLOURS, tiny_backbone, write_clip
from support.servers import serve
from support.videos import write_mp4

RED = {f"c{number}" for number in range(0, 10, 2)}


@pytest.fixture(scope="module")
def workspace(extracted):
    return extracted.open()


def write_film(path, *colours):
    """Write a second of each colour, with a keyframe at each change."""
    frames = np.full((len(colours), 10, 64, 64, 3), 128, np.uint8)
    frames[:, :, 8:56, 8:56] = np.array([COLOURS[c] for c in colours])[:, None, None, None]
    return write_mp4(path, frames.reshape(-1, 64, 64, 3), fps=10)


def test_words_rank_the_clips_that_show_them_first(workspace):
    found = workspace.search("a red square")
    assert list(found) == ["clip_id", "score", "seconds"]
    assert set(found["clip_id"][:5]) == RED and found["score"].is_monotonic_decreasing
    assert not RED & set(workspace.search("a blue square", top=5)["clip_id"])


def test_a_clips_score_does_not_depend_on_what_else_is_searched(workspace):
    everywhere = workspace.search("a red square").query("clip_id in ['c8', 'c9']")
    in_test = workspace.search("a red square", split="test")
    pd.testing.assert_frame_equal(in_test, everywhere.reset_index(drop=True))
    assert workspace.search("a red square", split="unlabelled").empty


def test_an_example_is_a_clip_or_a_file(workspace, extracted, tmp_path):
    by_id = workspace.search(like="c2")
    assert by_id["clip_id"][0] == "c2" and by_id["score"][0] == pytest.approx(1, abs=1e-3)
    by_file = workspace.search(like=extracted.video("c2"))
    pd.testing.assert_frame_equal(by_file[["clip_id", "score"]], by_id.iloc[:, :2], atol=1e-3)
    new = write_clip(tmp_path / "new.mp4", "blue", seed=99)
    assert not RED & set(workspace.search(like=new, top=2)["clip_id"])


@pytest.mark.parametrize("text", ["<end_of_text>", "犬 \udcff\0", "red " * 10**6])
def test_any_text_gets_an_answer(workspace, text):
    assert np.isfinite(workspace.search(text)["score"]).sum() == 10


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "either a text or an example"),
        ({"text": "red", "like": "c0"}, "either a text or an example"),
        ({"text": " \n"}, "is empty"),
        ({"text": "red", "top": 0}, "at least 1"),
        ({"text": "red", "split": "tests"}, "The splits are train"),
        ({"like": "c77"}, "neither a clip with features nor a file"),
        ({"like": ""}, "neither a clip with features nor a file"),
        ({"like": __file__}, "cannot be searched for"),
    ],
    ids=range(8),
)
def test_a_wrong_query_is_explained(workspace, arguments, message):
    with pytest.raises(InputError, match=message):
        workspace.search(**arguments)


def test_moments_are_seconds_of_the_video_for_files_links_and_pieces(project):
    film = write_film(project.data / "film.mp4", *["blue"] * 9, "red", "blue", "blue")
    with serve(project.data) as server:
        rows = [("file", film.name, None, 8, 12), ("link", None, server.url(film.name), 8, 12)]
        columns = ["clip_id", "path", "url", "start", "end"]
        project.write("clips", pd.DataFrame(rows, columns=columns))
        project.configure(CLIP_SETTINGS | {"data.captions": None, "frames.count": 4})
        project.run("features")
    found = project.open().search("a red square")
    assert found["seconds"].tolist() == pytest.approx([9.5, 9.5])

    in_windows = {"segment.by": "windows", "segment.seconds": 2}
    project.run("features", overrides=in_windows)
    found = project.open(in_windows).search("a red square")
    assert len(found) == 4 and found["seconds"][:2].between(9, 10).all()


def test_an_open_workspace_follows_later_runs_and_covers_unlabelled_clips(project):
    write_clip(project.data / "inbox" / "new.mp4", "red", seed=50)
    project.configure(CLIP_SETTINGS | {"data.unlabelled": "../data/inbox"})
    project.run("features")
    workspace = project.open()
    assert len(workspace.search(like="c0", split="unlabelled")) == 1
    project.add_clip("later", seed=51)
    project.run("features")
    assert len(workspace.search(like="later", top=20)) == 12


def test_the_index_is_kept_until_gc_and_is_not_needed_on_disk(project):
    store, expected = Store(project.workspace), project.open().search(like="c0")
    (bundle,) = Bundles(store, "search").all()
    written = bundle.folder.stat().st_mtime_ns
    project.edit("clips", "c0", "label", "blue")
    project.run("features")
    project.open().search(like="c0")
    assert [b.folder.stat().st_mtime_ns for b in Bundles(store, "search").all()] == [written]
    assert bundle.folder in garbage(store, 0, downloads=False)

    shutil.rmtree(bundle.folder.parent)
    bundle.folder.parent.touch()  # Now no index can be stored, as in a read-only workspace.
    pd.testing.assert_frame_equal(project.open().search(like="c0"), expected)


def test_another_backbone_searches_by_example_and_names_the_setting_for_words(project):
    project.configure(tiny_backbone(project.data / "tiny.safetensors"))
    with pytest.raises(InputError, match=r"settings have changed"):
        project.open().search(like="c3")
    project.run("features")
    found = clipmill_json("search", project.workspace, "--like", "c3", "--top", 2)
    assert [list(row) for row in found] == [["clip_id", "score", "seconds"]] * 2
    assert found[0]["clip_id"] == "c3"
    refusal = clipmill("search", project.workspace, "a dog", status=2).stderr
    assert 'features.backbone = "vit_base_patch32_clip' in refusal


def test_features_of_other_frames_are_refused(project):
    project.configure(CLIP_SETTINGS | {"frames.count": 3})
    project.run("frames")
    with pytest.warns(OutdatedWarning), pytest.raises(InputError, match="older than the frames"):
        project.open().search(like="c0")
