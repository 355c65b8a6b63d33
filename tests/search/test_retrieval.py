"""The retrieval model: its training, its scores, and its use by a search."""

import pandas as pd
import pytest
import torch

from clipmill.engine.errors import InputError
from clipmill.models.layers import Part
from clipmill.models.network import Shape
from clipmill.models.retrieval import Retrieval
from clipmill.tasks.evaluate.retrieval import score_ranks
from support.project import CLIP_SETTINGS

# CLIP does not know these names, and the colour words in the captions point the wrong way.
CAPTIONS = {"red": "a blue zorblat", "blue": "a red quindle"}
SETTINGS = {"train.models": ["retrieval"], "train.epochs": 30, "train.learning_rate": 0.003}


def test_it_learns_what_captions_mean_and_search_then_uses_it(project):
    clips = project.read("clips")
    project.write("captions", clips[["clip_id"]].assign(caption=clips["label"].map(CAPTIONS)))
    project.configure(CLIP_SETTINGS | SETTINGS)
    project.run("features")
    workspace = project.open()
    assert workspace.search(CAPTIONS["red"], split="test")["clip_id"].tolist() == ["c9", "c8"]

    (headline,) = project.run().scores
    assert (headline["metric"], headline["score"], headline["baseline"]) == ("R@1", "100.0", "50.0")
    assert workspace.search(CAPTIONS["red"], split="test")["clip_id"].tolist() == ["c8", "c9"]
    assert workspace.search(like="c3", top=1)["clip_id"].tolist() == ["c3"]
    ranked = workspace.table("predictions").query("split == 'test'")
    assert ranked[["prediction", "rank"]].to_numpy().tolist() == [["c8", 1], ["c9", 1]]
    report = (project.workspace / "report.html").read_text()
    assert "<th>Median rank</th>" in report and "<td>1.5</td>" in report
    with pytest.raises(InputError, match="`clipmill search` uses it"):
        workspace.predict(project.video("c8"))

    project.edit("captions", "c8", "caption", "A test caption cannot change the model.")
    assert "train" not in project.update("train")


def test_without_training_captions_it_is_skipped(project):
    project.write("captions", project.read("captions").query("clip_id == 'c9'"))
    project.configure(CLIP_SETTINGS | SETTINGS)
    assert any("Not trained: retrieval. It needs" in note for note in project.run("train").notes)


def test_scores_count_captions_and_the_baseline_is_a_random_order():
    ranks = [1, 1, 1, 2, 6, 11, 20] + [4] * 16
    ranked = pd.DataFrame({"clip_id": [0, 0, 0, 0, *range(1, 20)], "rank": ranks})
    scores = pd.DataFrame(score_ranks(ranked)).set_index("metric")
    assert scores["value"].tolist() == pytest.approx([3 / 23, 20 / 23, 21 / 23, 4])
    assert scores["baseline"].tolist() == [0.05, 0.25, 0.5, 10.5]
    assert scores["low"]["r1"] == 0  # One clip has all the hits, and a resample may lack it.


@pytest.mark.parametrize("owners", [[0, 0], [0, 1, 1, 1, 2]])
def test_the_loss_has_finite_gradients_and_vanishes_when_all_is_right(owners):
    clips, owners = max(owners) + 1, torch.tensor(owners)
    network = Retrieval(Shape(2, (8,), 1, 0, parts=[Part(8, False)], joint_width=8))
    network.projection.copy_(torch.eye(8))
    frames = torch.eye(8)[:clips, None].repeat(1, 2, 1)
    loss = network.summed_loss(network.encode(frames), owners, torch.eye(8)[owners])
    loss.backward()
    assert loss < 1e-6 and all(p.grad.isfinite().all() for p in network.parameters())
