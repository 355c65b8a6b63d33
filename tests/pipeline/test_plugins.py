"""The examples in docs/examples, copied elsewhere and named in the `plugins` setting."""

import json
import re

import pandas as pd
import pytest

from clipmill import load_model
from clipmill.engine.errors import InputError, RunError
from support.commands import clipmill, clipmill_json
from support.project import EXAMPLES, computed, example_plugins, write_clip


@pytest.fixture
def extended(fresh):
    fresh.configure(example_plugins(fresh.root / "plugins"))
    return fresh


def append(path, code):
    path.write_text(f"{path.read_text()}\n{code}\n")


def test_the_examples_add_a_model_a_backbone_and_a_stage(extended):
    assert [(r["model"], r["score"]) for r in extended.run().scores] == [("strongest", "100.0")]
    write_clip(extended.video("c3"), "blue", seed=99)
    assert extended.update("brightness") == {"download": 1, "frames": 1, "brightness": 1}
    extended.run()
    workspace = extended.open()
    assert workspace.predict(extended.video("c9"))[0]["label"] == "blue"
    grid, corner = workspace.features("c0", "grid"), workspace.frames("c0")[0, :56, :56]
    assert grid[0, 0, 0] == pytest.approx(corner.mean((0, 1)) / 255, abs=0.001)
    assert workspace.features("c0").shape == (2, 16)
    means = workspace.table("brightness").set_index("clip_id")["mean"]
    assert means["c3"] == workspace.frames("c3").mean()


def test_a_stages_settings_are_checked_and_make_trials(extended):
    extended.run("brightness")
    trial = {"brightness.dark_below": 255}
    assert extended.update("brightness", overrides=trial) == {"brightness": 10}
    assert extended.open(trial).table("brightness")["dark"].all()
    assert not extended.open().table("brightness")["dark"].any()
    with pytest.raises(InputError, match=r"Did you mean brightness\.dark_below"):
        extended.plan(overrides={"brightness.dark_belov": 1})


def test_a_plugins_source_is_in_its_keys_and_its_place_is_not(extended):
    extended.run("evaluate", "brightness")
    extended.configure(example_plugins(folder := extended.root / "moved"))
    assert computed(extended.plan("evaluate", "brightness")) == {}
    for file, stages in {
        "own_stage.py": {"brightness"},
        "own_model.py": {"train", "evaluate"},
        "own_backbone.py": {"features", "train", "evaluate"},
    }.items():
        append(folder / file, "EDITED = True")
        assert extended.update("evaluate", "brightness").keys() == stages


def test_plugins_named_for_one_run_leave_the_workspaces_tables_alone(built):
    overrides = {"plugins": example_plugins(built.root / "plugins")["plugins"]}
    assert built.update("brightness", overrides=overrides) == {"brightness": 10}
    assert len(built.open(overrides).table("brightness")) == 10
    assert not (built.workspace / "tables" / "brightness").exists()


def test_the_manuals_job_stage_works_and_must_write_its_table(fresh):
    blocks = re.findall(
        r"```python\n(.*?)```", (EXAMPLES.parent / "extending.md").read_text(), re.S
    )
    (plugin := fresh.workspace / "counts.py").write_text(blocks[-1])
    fresh.configure({"plugins": "counts.py"})
    fresh.run("counts")
    plugin.write_text(blocks[-1].replace("counts.parquet", "other.parquet"))
    with pytest.raises(RunError, match=r"counts stage wrote counts\.parquet"):
        fresh.run("counts")
    assert list(pd.read_parquet(fresh.workspace / "tables" / "counts")["count"]) == [5, 5]


def test_an_export_runs_only_the_code_that_the_user_names(extended, tmp_path):
    extended.run("evaluate")
    extended.open().export(export := tmp_path / "export")
    recorded = json.loads((export / "settings.json").read_text())["plugins"]
    assert [used["name"] for used in recorded.values()] == ["own_model.py", "own_backbone.py"]
    for name in "own_model.py", "own_backbone.py":
        (export / name).write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    (export / "clipmill.toml").write_text('plugins = ["own_model.py"]')

    refused = clipmill("predict", export, extended.video("c9"), status=2, cwd=export)
    assert "needs 'strongest' from the plug-in 'own_model.py'" in refused.stderr
    with pytest.raises(InputError, match="needs 'palette'"):
        load_model(export, plugins=extended.root / "plugins" / "own_model.py")
    named = "--set", 'plugins=["own_model.py", "own_backbone.py"]'
    (answer,) = clipmill_json(
        "predict", export, extended.video("c9"), *named, cwd=extended.root / "plugins"
    )
    assert answer["label"] == "blue"
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("x = 1\nx / 0", r"own.py cannot be loaded \(line 2\): ZeroDivisionError"),
        ("def register(:", "own.py cannot be loaded: SyntaxError"),
        ("x = 1", "no attribute 'register'"),
        ("from clipmill.builtin import register", "a stage or table named 'ingest' already"),
        (
            "from clipmill.models.catalogue import MODELS\n"
            "def register(registry): registry.add('Vote', MODELS['lstm'])",
            "has registered 'vote' already",
        ),
    ],
)
def test_a_broken_plugin_is_named_with_its_fault(fresh, code, message):
    (fresh.workspace / "own.py").write_text(code)
    with pytest.raises(InputError, match=message):
        fresh.plan(overrides={"plugins": "own.py"})


@pytest.mark.parametrize(
    ("plugins", "message"),
    [("absent.py", "Cannot read .*absent.py"), ("absent", "no plug-in module"), (3, "a list")],
)
def test_an_absent_plugin_is_refused(fresh, plugins, message):
    with pytest.raises(InputError, match=message):
        fresh.plan(overrides={"plugins": plugins})


def test_a_module_that_changes_after_its_import_is_not_used(fresh, tmp_path, monkeypatch):
    example_plugins(tmp_path / "edited_package")
    monkeypatch.syspath_prepend(tmp_path)
    overrides = {"plugins": "edited_package.own_stage"}
    assert fresh.update("brightness", overrides=overrides)["brightness"] == 10
    append(tmp_path / "edited_package" / "own_model.py", "EDITED = True")
    with pytest.raises(InputError, match="Restart the process"):
        fresh.plan(overrides=overrides)
