"""No model learns from, or is chosen on, a clip that it is scored on."""

import shutil

import pytest


@pytest.mark.parametrize(("copy", "original"), [("c0", "c8"), ("c0", "c6"), ("c6", "c8")])
def test_a_copy_of_a_held_out_clip_is_as_good_as_absent(built, copy, original):
    shutil.copy(built.video(original), built.video(copy))
    notes = built.run("evaluate").notes
    assert any(note.startswith("Left 1 clip") and f"{copy} is {original}" in note for note in notes)
    workspace = built.open()
    assert copy not in {item["clip_id"] for item in workspace.dataset("train")}
    assert original in set(workspace.table("predictions")["clip_id"])

    built.write("clips", built.read("clips").query("clip_id != @copy"))
    assert "balance" not in built.update("balance")
    built.configure({"train.models": ["vote"]})
    assert "train" not in built.update("train")
