"""What a sweep runs and writes. The command and the deployment are tested with the others."""

import pandas as pd
import pytest

from clipmill.engine.errors import InputError
from clipmill.flows import sweep_results
from clipmill.flows.sweep_results import parse_sweeps, requests_for, save_scores
from support.project import tiny_backbone


def test_every_combination_gets_its_scores_and_the_chart_the_best_lines(fresh, monkeypatch):
    monkeypatch.setattr(sweep_results, "MAX_LINES", 1)
    fresh.configure(tiny_backbone(fresh.data / "weights.safetensors"))
    grid = parse_sweeps(["frames.count=2,1,2", "train.seed=0,1"])
    requests = requests_for(fresh.workspace, grid, {"train.models": ["vote"], "train.seed": 5})
    assert list(requests) == [("2", "0"), ("2", "1"), ("1", "0"), ("1", "1")]
    for request in requests.values():
        fresh.run("evaluate", overrides=request.overrides)
    _, (table, chart) = save_scores(list(grid), requests)
    assert table == fresh.workspace / "sweeps" / "frames.count+train.seed.csv"
    written = pd.read_csv(table)
    assert list(written)[:3] == ["frames.count", "train.seed", "model"]
    own = written[(written["frames.count"] == 1) & (written["train.seed"] == 1)]
    trial = fresh.open(requests["1", "1"].overrides).table("metrics")
    assert list(own["value"]) == pytest.approx(list(trial["value"]))
    assert chart.read_text().count("vote, train.seed=") == 1


@pytest.mark.parametrize(
    ("texts", "problem"),
    [
        (["train.seed=1,2", "Train.Seed=3"], "train.seed is named twice"),
        (["train.seed=1,2", "frames.count=1,0"], "Setting frames.count"),
        (["train.seed=1", "frames.count"], "is not KEY=V1,V2"),
        (["download.proxy=a,b"], "cannot be swept"),
        ([f"train.{key}=1,2,3,4,5,6,7" for key in ("seed", "width", "epochs")], "343 combinations"),
    ],
)
def test_a_wrong_sweep_is_refused_before_any_run(tmp_path, texts, problem):
    (tmp_path / "clipmill.toml").write_text('data.clips = "clips.csv"')
    with pytest.raises(InputError, match=problem):
        requests_for(tmp_path, parse_sweeps(texts), {})
