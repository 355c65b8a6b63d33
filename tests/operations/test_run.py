"""`clipmill run` under signals, on a full disk, and with a password."""

import json
import resource
import signal

import pytest

from clipmill.storage.store import Store
from support.commands import clipmill
from support.processes import started, until


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_signal_stops_a_run_and_keeps_finished_shards(fresh, stalled, tmp_path, number):
    with started("clipmill", "run", fresh.workspace, "download", folder=tmp_path) as run:
        until(stalled.is_set)
        assert run.stop(number) == 128 + number
        assert run.family() == []
        assert "Traceback" not in run.said
    assert [run["state"] for run in Store(fresh.workspace).history()] == ["cancelled"]
    assert fresh.update("download") == {"download": 2}


def test_password_reaches_no_log_and_no_stored_parameter(served, fresh):
    sets = "--set", "download.proxy=http://name:hunter2@127.0.0.1:9", "--set", "frames.count=1"
    done = clipmill("run", fresh.workspace, "frames", *sets, env=served.env)
    (run,) = served.runs_on(fresh.workspace)
    assert run["parameters"]["overrides"] == ["download.proxy=********", "frames.count=1"]
    until(lambda: "Finished in state" in served.log(run["id"]))
    assert "hunter2" not in done.stdout + done.stderr + json.dumps(run) + served.log(run["id"])


@pytest.mark.parametrize(("stage", "room"), [("ingest", 0), ("frames", 9000), ("train", 9000)])
def test_full_disk_gets_one_line_and_the_next_run_finishes(served, built, finished, stage, room):
    """A limit on file size makes the system itself refuse writes, and needs no privilege."""
    done = clipmill(
        *("run", built.workspace, stage, "--force"),
        status=1,
        env=served.env,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
    )
    (line,) = (line for line in done.stderr.splitlines() if " computed, " not in line)
    assert line.startswith(f"Error: There is no room to write in {built.workspace}")
    built.run()
    built.assert_same_tables(finished)
