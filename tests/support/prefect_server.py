"""A real Prefect server with a worker, as `clipmill serve` starts them."""

import json
import os
import re
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx

from support.processes import DEADLINE_SECONDS, Process, free_port, started, until

READY = "Waiting for runs"
FINAL = {"COMPLETED", "FAILED", "CANCELLED", "CRASHED"}


@dataclass
class Served:
    process: Process
    env: dict[str, str]
    """What a shell needs to reach the server."""

    def api(self, method, path, **body):
        url = f"{self.env['PREFECT_API_URL']}/{path}"
        login = tuple(self.env["PREFECT_API_AUTH_STRING"].split(":"))

        def ask():
            reply = httpx.request(
                method, url, json=body, auth=login, timeout=DEADLINE_SECONDS, trust_env=False
            )
            return reply.status_code != 503 and reply  # 503 means that its database is busy

        reply = until(ask)
        return reply.raise_for_status().json() if reply.content else reply.raise_for_status()

    def prefect(self, *arguments, cwd=None):
        command = [sys.executable, "-m", "prefect", "--no-prompt", *map(str, arguments)]
        done = subprocess.run(command, env=self.env, cwd=cwd, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def deployment(self, name):
        full_name = name if "/" in name else f"clipmill/{name}"
        return self.api("GET", f"deployments/name/{full_name}")

    def start(self, deployment, workspace, *, tags=(), env=None, **parameters):
        """Start a run as the web pages do, and return its id. `env` is for the run's process."""
        return self.api(
            "POST",
            f"deployments/{self.deployment(deployment)['id']}/create_flow_run",
            parameters={"workspace": str(workspace), **parameters},
            tags=list(tags),
            job_variables={"env": env} if env else {},
        )["id"]

    def start_from_shell(self, deployment, workspace, **parameters):
        """Start a run with `prefect deployment run`, which takes seconds longer."""
        given = [f"--param={name}={json.dumps(value)}" for name, value in parameters.items()]
        name, where = f"clipmill/{deployment}", f"workspace={workspace}"
        said = self.prefect("deployment", "run", name, "-p", where, *given)
        return re.search(r"UUID: (\S+)", said)[1]

    def flow_run(self, run):
        return self.api("GET", f"flow_runs/{run}")

    def runs_on(self, workspace):
        runs = self.api("POST", "flow_runs/filter", sort="EXPECTED_START_TIME_ASC")
        return [run for run in runs if run["parameters"].get("workspace") == str(workspace)]

    def finish(self, run):
        """Wait for a run's end, and return its state."""
        until(lambda: self.flow_run(run)["state_type"] in FINAL)
        return self.flow_run(run)["state"]

    def tasks(self, run):
        """Return the state of each task run by its name."""
        tasks = self.api("POST", "task_runs/filter", flow_runs={"id": {"any_": [run]}})
        return {task["name"]: task["state_name"] for task in tasks}

    def edges(self, run):
        """Return the edges between stages in the graph that the flow run's page draws."""
        nodes = dict(self.api("GET", f"flow_runs/{run}/graph-v2")["nodes"])
        names = {key: node["label"] for key, node in nodes.items()}
        pairs = {(names[p["id"]], names[key]) for key in nodes for p in nodes[key]["parents"]}
        return {pair for pair in pairs if " " not in "".join(pair)}

    def log(self, run):
        lines = self.api("POST", "logs/filter", logs={"flow_run_id": {"any_": [run]}})
        return "\n".join(line["message"] for line in lines)

    def table(self, run, key):
        wanted = {"flow_run_id": {"any_": [run]}, "key": {"any_": [key]}}
        (artifact,) = self.api("POST", "artifacts/filter", artifacts=wanted)
        return json.loads(artifact["data"])


@contextmanager
def serving(folder, *options, env=None):
    env = env or os.environ | {
        "PREFECT_HOME": str(folder / "prefect"),
        "PREFECT_SERVER_SERVICES_SCHEDULER_LOOP_SECONDS": "3",
        # Otherwise a schedule that fires every few seconds gets a hundred runs in advance.
        "PREFECT_SERVER_SERVICES_SCHEDULER_MAX_RUNS": "1",
    }
    arguments = ["clipmill", "serve", "--port", free_port(), *options]
    with started(*arguments, folder=folder, env=env) as process:
        process.wait_for(READY)
        url = re.search(r"export PREFECT_API_URL=(\S+)", process.said)[1]
        login = Path(env["PREFECT_HOME"], "clipmill-password").read_text()
        yield Served(process, env | {"PREFECT_API_URL": url, "PREFECT_API_AUTH_STRING": login})
