import shlex
import signal
import socket
import subprocess
from pathlib import Path

import httpx
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from clipmill.storage.store import Store
from support.commands import clipmill
from support.prefect_server import serving
from support.processes import until
from support.project import computed


def test_schedule_fires_and_extracts_only_new_clips(served, built, tmp_path):
    """This `serve` uses the server that is there. A sixth cron field counts seconds."""
    built.add_clip("new", seed=50)
    wanted = {"cron": "* * * * * */5", "timezone": "Asia/Tokyo"}
    options = "--workspace", "built/ws", "--cron", wanted["cron"], "--timezone", wanted["timezone"]

    def started():
        return [run for run in served.runs_on(built.workspace) if run["state_type"] != "SCHEDULED"]

    with serving(tmp_path, *options, env=served.env) as second:
        assert second.env == served.env
        deployment = served.deployment("re-extract")
        (schedule,) = deployment["schedules"]
        try:
            assert wanted.items() <= schedule["schedule"].items()
            until(started)
        finally:
            served.api("DELETE", f"deployments/{deployment['id']}/schedules/{schedule['id']}")
        fired = started()
        states = [served.finish(run["id"])["name"] for run in fired]
        assert second.process.stop(signal.SIGTERM) == 0
    assert all("auto-scheduled" in run["tags"] for run in fired)
    assert {"Completed"} <= set(states) <= {"Completed", "Skipped"}
    *_, first, _ = Store(built.workspace).history()
    assert computed(first["stages"]) == {"ingest": 1, "download": 1, "frames": 1, "features": 1}
    assert list(first["stages"])[-1] == "features"


def test_printed_lines_start_a_run_which_stops_with_the_server(fresh, stalled, tmp_path):
    with serving(tmp_path, "--workspace", fresh.workspace) as server:
        lines = [line for line in server.process.said.splitlines() if line.startswith("  ")]
        assert shlex.split(lines[1])[2:6] == ["prefect", "deployment", "run", "clipmill/full"]
        script = f"{lines[0]}\n{lines[1].removesuffix('--watch')} -p 'stages=[\"frames\"]'"
        subprocess.run(["sh", "-c", script], check=True, env={"HOME": str(tmp_path)})
        until(stalled.is_set)
        assert server.process.stop(signal.SIGTERM) == 0
        assert server.process.family() == []
        assert "Traceback" not in server.process.said
    assert [run["state"] for run in Store(fresh.workspace).history()] == ["cancelled"]


def test_server_is_closed_to_other_users_and_other_sites(served):
    url, login = served.env["PREFECT_API_URL"], served.env["PREFECT_API_AUTH_STRING"]
    with httpx.Client(timeout=None, trust_env=False) as stranger:
        assert stranger.post(f"{url}/deployments/filter").status_code == 401
        asking = {"Origin": "http://127.0.0.1:1", "Access-Control-Request-Method": "POST"}
        allowed = stranger.options(f"{url}/deployments/filter", headers=asking).headers
    assert "access-control-allow-origin" not in allowed
    with pytest.raises(InvalidStatus):
        connect(f"{url.replace('http', 'ws')}/events/in", proxy=None).close()
    assert login not in served.process.said
    assert Path(served.env["PREFECT_HOME"], "clipmill-password").stat().st_mode & 0o077 == 0


def test_run_without_the_password_says_where_it_is(served, finished):
    env = {name: value for name, value in served.env.items() if "AUTH" not in name}
    assert "clipmill-password" in clipmill("run", finished.workspace, status=2, env=env).stderr


def test_web_pages_ask_the_server_that_they_came_from(served):
    url = served.env["PREFECT_API_URL"].removesuffix("api") + "ui-settings"
    assert httpx.get(url, timeout=None, trust_env=False).json()["api_url"] == "/api"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--cron", "0 5 * * *"], "needs a workspace"),
        (["--workspace", "ws", "--cron", "nightly"], "--cron: 'nightly' is not valid"),
        ([], "is not free. Choose another with --port"),
    ],
)
def test_wrong_option_gets_one_line(finished, options, message):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        done = clipmill("serve", "--port", port, *options, status=2, cwd=finished.root)
    (line,) = done.stderr.splitlines()
    assert message in line
