import re
import tomllib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clipmill.engine import settings_file
from clipmill.engine.errors import InputError
from clipmill.engine.settings_file import format_overrides, load, parse_overrides, write
from clipmill.flows.sweep_results import parse_sweep
from clipmill.tasks.vocabulary import glove

CLIPS = {"data.clips": ["clips.csv"]}


def test_value_is_toml_or_else_text():
    items = ["a=4", "b = by-source", 'c=["x", "y"]', "d=cuda:1", "e={f = true}", "g=x=y"]
    expected = {"a": 4, "b": "by-source", "c": ["x", "y"], "d": "cuda:1", "e.f": True, "g": "x=y"}
    assert parse_overrides(items) == expected


@settings(derandomize=True, max_examples=60)
@given(st.text() | st.integers() | st.booleans() | st.lists(st.text()))
def test_overrides_survive_the_trip_to_a_flow(value):
    assert parse_overrides(format_overrides({"key": value})) == {"key": value}


def test_sweep_values():
    assert parse_sweep("frames.count=1,5") == ("frames.count", [1, 5])
    assert parse_sweep("balance.method=none, weights") == ("balance.method", ["none", "weights"])
    assert parse_sweep('k=["a","b"],["c"]') == ("k", [["a", "b"], ["c"]])


def test_own_settings_win_over_the_preset_and_overrides_over_both(tmp_path):
    write(tmp_path, CLIPS | {"preset": "paper", "frames.count": 4, "train.model.lstm.width": 9})
    loaded = load(tmp_path, {"balance": {"method": "oversample"}})
    assert (loaded.frames.count, loaded.balance.classes) == (4, "paper")
    assert (loaded.balance.method, loaded.train.chosen("lstm")["width"]) == ("oversample", 9)
    assert loaded.data.clips == [tmp_path / "clips.csv"]


def test_commented_defaults_are_the_defaults(tmp_path):
    path = write(tmp_path, CLIPS)
    before = load(tmp_path)
    path.write_text(re.sub(r"(?m)^# (\w+ = .+)$", r"\1", path.read_text()))
    assert tomllib.loads(path.read_text())["frames"] == {"count": 15, "size": 224}
    assert load(tmp_path) == before


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_file_as_an_editor_saves_it(tmp_path, encoding):
    lines = ['Preset = "Paper"', 'device = "CPU"', "[Data]", 'clips = "café.csv"']
    lines += ['split = "By-Source"', "[FRAMES]", 'Count = "4"', "[train]", 'models = "LSTM"']
    text = "\r\n".join(lines)
    (tmp_path / "clipmill.toml").write_bytes(text.encode(encoding))
    clean = {"preset": "paper", "device": "cpu", "data.clips": ["café.csv"], "frames.count": 4}
    clean |= {"data.split": "by-source", "train.models": ["lstm"]}
    saved = load(tmp_path)
    write(tmp_path, clean)
    assert saved == load(tmp_path)


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("frames.cuont", 3, "no setting frames.cuont. Did you mean frames.count?"),
        ("count", 3, "Did you mean frames.count?"),
        ("frames.count", 0, "frames.count: Input should be greater than or equal to 1"),
        ("train.models", ["lstn"], "there is no model 'lstn'; choose from vote"),
        ("train.model.lstm.wdth", 3, "no setting train.model.lstm.wdth"),
        ("preset", "papr", "Setting preset: choose 'paper'"),
    ],
)
def test_wrong_setting_is_named(tmp_path, key, value, message):
    with pytest.raises(InputError, match=re.escape(message)):
        write(tmp_path, CLIPS | {key: value})


def test_typed_paths_count_from_the_shell_and_move_with_the_workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "ws/videos").mkdir(parents=True)
    (tmp_path / "clips.csv").touch()
    typed = {"data.clips": ["clips.csv"], "data.videos": "ws/videos", "data.split": "by-source"}
    assert settings_file.from_here(typed, tmp_path / "ws") == typed | {
        "data.clips": [str(tmp_path / "clips.csv")],
        "data.videos": "videos",
    }


@pytest.mark.parametrize("start", ["", "3 2\n", "\ufeff"])
def test_vectors_load_with_or_without_a_header(tmp_path, start):
    path = tmp_path / "vectors.txt"
    path.write_text(f"{start}café 1 2 \r\nthe 3 4\r\n\r\nbox 5 6", encoding="utf-8")
    found = glove.load(path, {"café", "box", "absent"}, tmp_path)
    assert {word: list(vector) for word, vector in found.items()} == {"café": [1, 2], "box": [5, 6]}


@pytest.mark.parametrize("token", [". . .", "at home", "route 66", ""])
def test_a_token_with_spaces_may_come_first(tmp_path, token):
    path = tmp_path / "vectors.txt"
    path.write_text(f"{token} 9 8e-1\nat 1 2\nroute 3 4\n9 5 6\n")
    found = glove.load(path, {"at", "route", "9"}, tmp_path)
    assert {word: vector[0] for word, vector in found.items()} == {"at": 1, "route": 3, "9": 5}


def test_the_users_setting_for_all_models_wins_over_a_presets_for_one(tmp_path):
    write(tmp_path, CLIPS | {"preset": "best"})
    assert load(tmp_path).train.chosen("gated")["members"] == 3
    assert load(tmp_path, {"train.members": 1}).train.chosen("gated")["members"] == 1
