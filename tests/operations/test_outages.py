"""Runs during which Prefect's API answers HTTP 503."""

import math
import os
import subprocess
import sys

from support.commands import clipmill
from support.outage_proxy import outage_proxy
from support.processes import until
from support.servers import serve

# With no retries, any outage is one that outlasts them.
NO_RETRIES = {"PREFECT_CLIENT_MAX_RETRIES": "0"}


def assert_fully_recorded(served, run, *stages):
    assert served.finish(run)["name"] == "Completed"
    assert {row["stage"] for row in served.table(run, "clipmill-stages")} == set(stages)
    until(lambda: dict.fromkeys(stages, "Completed").items() <= served.tasks(run).items())
    until(lambda: set(served.tasks(run).values()) == {"Completed"})
    until(lambda: all(f"{stage}: " in served.log(run) for stage in stages))


def test_run_waits_for_an_api_that_is_unavailable_at_the_start(served, fresh):
    """With a retry each second, Prefect's default of five retries would end after six seconds."""
    url = served.env["PREFECT_API_URL"]
    with outage_proxy(url, b"GET /api/health", seconds=6.5, retry_after=1) as proxy:
        env = served.env | {"PREFECT_API_URL": proxy.url}
        done = clipmill("run", fresh.workspace, "ingest", env=env)
    assert f"{proxy.url} is unavailable. Waiting for it." in done.stderr
    (run,) = served.runs_on(fresh.workspace)
    assert_fully_recorded(served, run["id"], "ingest")


def test_outages_at_the_first_task_and_at_the_end_lose_nothing(served, fresh):
    moments = b"POST /api/flow_runs/ ", b"GET /api/events/in", b'"COMPLETED"'
    with outage_proxy(served.env["PREFECT_API_URL"], *moments, seconds=1.5) as proxy:
        clipmill("run", fresh.workspace, "frames", env=served.env | {"PREFECT_API_URL": proxy.url})
    assert proxy.triggers == []
    (run,) = served.runs_on(fresh.workspace)
    assert_fully_recorded(served, run["id"], "ingest", "download", "frames")


def test_deployed_run_loses_nothing_in_an_outage_between_tasks(served, fresh, hanging_host):
    with outage_proxy(served.env["PREFECT_API_URL"], seconds=4) as proxy:
        env = {"PREFECT_API_URL": proxy.url}
        run = served.start("full", fresh.workspace, stages=["frames"], env=env)
        until(hanging_host.hanging.is_set)
        until(lambda: served.tasks(run).get("ingest") == "Completed")
        proxy.start_outage()
        hanging_host.release()
        assert_fully_recorded(served, run, "ingest", "download", "frames")
    assert proxy.refusals > 0


def test_lasting_outage_gets_one_line_and_keeps_the_work(served, fresh):
    url = served.env["PREFECT_API_URL"]
    with outage_proxy(url, b"POST /api/artifacts", seconds=math.inf) as proxy:
        env = served.env | NO_RETRIES | {"PREFECT_API_URL": proxy.url}
        done = clipmill("run", fresh.workspace, "frames", status=1, env=env)
    assert f"Error: Prefect's API at {proxy.url} stayed unavailable" in done.stderr
    assert fresh.update("frames") == {}


def test_outage_of_our_own_server_is_not_blamed_on_the_disk():
    script = """
from clipmill.flows.server import prefect_api
from prefect.client.orchestration import SyncPrefectClient
from support.outage_proxy import outage_proxy

with prefect_api() as url, outage_proxy(url, b"GET", seconds=60) as proxy:
    SyncPrefectClient(proxy.url).hello()
"""
    env = os.environ | NO_RETRIES | {"PYTHONPATH": os.pathsep.join(sys.path)}
    done = subprocess.run([sys.executable, "-c", script], env=env, capture_output=True, text=True)
    message = done.stderr.splitlines()[-1]
    assert "RunError: Prefect's API at http://127.0.0.1:" in message
    assert "disk" not in message


def test_our_own_server_is_not_asked_through_the_users_proxy(fresh):
    with serve(fresh.data) as proxy:
        proxy.outage = True
        env = {name: value for name, value in os.environ.items() if name.lower() != "no_proxy"}
        env |= NO_RETRIES | {"http_proxy": proxy.address, "https_proxy": proxy.address}
        done = clipmill("run", fresh.workspace, "ingest", env=env)
    assert done.stderr.splitlines() == ["ingest: 1 computed, 0 reused, 0 set aside"]
    assert proxy.requests == []
