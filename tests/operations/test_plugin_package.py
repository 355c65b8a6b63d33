"""A plug-in package that is built and installed outside the checkout."""

import os
import subprocess
import sys

import pandas as pd

from support.commands import clipmill, clipmill_json
from support.project import computed, example_plugins

PYPROJECT = """
[project]
name = "my-plugins"
version = "1"

[project.entry-points."clipmill.plugins"]
stage = "my_plugins.own_stage"
model = "my_plugins.own_model:register"
backbone = "my_plugins.own_backbone"
"""


def test_an_installed_package_adds_a_stage_a_model_and_a_backbone(fresh, tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    settings = example_plugins(source / "my_plugins")
    (source / "pyproject.toml").write_text(PYPROJECT)
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-build-isolation"]
    subprocess.run([*pip, "--target", site, source], check=True)
    paths = filter(None, (str(site), os.environ.get("PYTHONPATH")))
    installed = {"env": os.environ | {"PYTHONPATH": os.pathsep.join(paths)}}

    del settings["plugins"]
    sets = [f"--set={key}={value}" for key, value in settings.items()]
    workspace, export = tmp_path / "workspace", tmp_path / "export"
    clipmill("init", workspace, "--clips", fresh.data / "clips.csv", *sets, **installed)
    (score,) = clipmill_json("run", workspace, **installed)["scores"]
    assert (score["model"], score["score"]) == ("strongest", "100.0")
    assert len(pd.read_parquet(workspace / "tables" / "brightness")) == 10
    assert "palette" in pd.read_parquet(workspace / "tables" / "features")
    clipmill("export", workspace, export, **installed)
    assert clipmill_json("predict", export, fresh.video("c9"), **installed)[0]["label"] == "blue"
    assert "my_plugins.own_model" in clipmill("predict", export, "c9.mp4", status=2).stderr

    (site / "my_plugins" / "helper.py").write_text("UPGRADED = True")
    planned = computed(clipmill_json("plan", workspace, **installed)["stages"])
    assert planned.keys() >= {"brightness", "features", "train"} and "frames" not in planned
