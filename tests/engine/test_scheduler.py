"""The engine on stages that know nothing of video. A wait that times out fails its test."""

import signal
import tempfile
import threading
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clipmill import Workspace
from clipmill.engine import settings_file
from clipmill.engine.errors import InputError
from clipmill.engine.output import Failure
from clipmill.engine.plugins import find_plugins
from support.project import Project, computed

PLUGIN = str(Path(__file__).with_name("toy_stages.py"))
SECONDS = 120


@pytest.fixture
def hooks():
    found = find_plugins([PLUGIN], Path())[-1].load().hooks
    yield found
    found.clear()


def toy(folder, text):
    project = Project(Path(folder))
    chosen = {"plugins": PLUGIN, "data.clips": "unused.csv", "words.text": text}
    settings_file.write(project.workspace, chosen)
    return project


def wait(event):
    assert event.wait(SECONDS)


def test_branches_that_do_not_depend_on_each_other_run_at_once(tmp_path, hooks):
    both = threading.Barrier(2, timeout=SECONDS)
    hooks.update(upper=lambda _: both.wait(), aside=lambda _: both.wait())
    assert computed(toy(tmp_path, "a").run("upper", "aside").stages).keys() >= {"upper", "aside"}


def test_a_stage_starts_on_a_clip_while_the_stage_before_is_busy_with_another(tmp_path, hooks):
    measured = threading.Event()
    hooks.update(upper=lambda word: word == "last" and wait(measured))
    hooks.update(length=lambda word: measured.set())
    project = toy(tmp_path, "a bb last")
    assert project.update("total") == {"words": 1, "upper": 3, "length": 3, "total": 1}
    assert (project.workspace / "total.txt").read_text() == "7"


def test_ctrl_c_waits_for_no_stage_and_keeps_finished_clips(tmp_path, hooks):
    stuck, over = threading.Barrier(2, timeout=SECONDS), threading.Event()

    def hang(_):
        if stuck.wait() == 0:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        over.wait(SECONDS)
        ended.append(True)

    ended, project = [], toy(tmp_path, "a b c last")
    hooks.update(upper=lambda word: word == "last" and hang(word), aside=hang)
    with pytest.raises(KeyboardInterrupt):
        project.run("upper", "aside")
    assert not ended
    over.set()
    hooks.clear()
    assert project.update("upper", "aside") == {"upper": 1, "aside": 1}


def test_a_failing_branch_stops_the_others_with_its_own_error(tmp_path, hooks):
    busy, over = threading.Event(), threading.Event()

    def fail(_):
        wait(busy)
        raise InputError("the real cause")

    hooks.update(length=lambda _: (busy.set(), over.wait(SECONDS)), aside=fail)
    project = toy(tmp_path, "a")
    with pytest.raises(InputError, match="the real cause"):
        project.run("total", "aside")
    over.set()
    assert not (project.workspace / "tables" / "length").exists()


@pytest.mark.parametrize(("text", "held"), [("a b", ["total"]), ("b", ["length", "total"])])
def test_a_temporary_failure_holds_back_only_what_needs_it(tmp_path, hooks, text, held):
    hooks.update(upper=lambda word: word == "b" and Failure("busy", permanent=False))
    project = toy(tmp_path, text)
    summary = project.run("total", "aside")
    assert (summary.waiting, summary.held_back) == (1, held)
    assert "aside" in summary.stages
    assert list(Workspace(project.workspace).table("failures")["reason"]) == ["busy"]
    hooks.clear()
    assert project.update("total")["upper"] == 1


@given(st.lists(st.lists(st.text("abAB", min_size=1, max_size=3), min_size=1), max_size=3))
@settings(derandomize=True, deadline=None, max_examples=15)
def test_any_history_computes_each_content_once_and_ends_right(history):
    calls = {"upper": [], "length": []}
    hooks = find_plugins([PLUGIN], Path())[-1].load().hooks
    hooks.update({stage: seen.append for stage, seen in calls.items()})
    with tempfile.TemporaryDirectory() as folder:
        for words in history:
            project = toy(folder, " ".join(words))
            project.update("total")
            assert list(project.open().table("upper")["word"]) == [w.upper() for w in words]
            assert (project.workspace / "total.txt").read_text() == str(len("".join(words)))
            assert computed(project.plan("total")) == {}
    hooks.clear()
    every = {word for words in history for word in words}
    assert sorted(calls["upper"]) == sorted(every)
    assert sorted(calls["length"]) == sorted({word.upper() for word in every})
