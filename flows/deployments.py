"""Registering the deployments of prefect.yaml."""

import os
import subprocess
import sys
import tempfile
from contextlib import suppress
from importlib.resources import files
from pathlib import Path
from typing import Any

import yaml
from prefect import get_client
from prefect.client.schemas.actions import WorkPoolCreate
from prefect.client.schemas.schedules import CronSchedule
from prefect.exceptions import ObjectAlreadyExists
from prefect.settings import get_current_settings
from prefect.workers.process import ProcessWorker
from pydantic import ValidationError

from clipmill.engine.errors import InputError, RunError

PREFECT_COMMAND = (sys.executable, "-m", "prefect")


class Deployments:
    """The packaged prefect.yaml, with the user's schedule and workspace for `re-extract`."""

    def __init__(self, workspace: Path | None, cron: str | None, timezone: str | None) -> None:
        # In the repository, this file is a link to the one at the top.
        self._config = yaml.safe_load((files("clipmill.flows") / "prefect.yaml").read_text())
        (scheduled,) = (each for each in self._config["deployments"] if "schedules" in each)
        self.pool: str = scheduled["work_pool"]["name"]
        schedule: dict[str, Any] = scheduled["schedules"][0]
        schedule.update(cron=cron or schedule["cron"], timezone=timezone or schedule["timezone"])
        try:
            CronSchedule(cron=schedule["cron"], timezone=schedule["timezone"])
        except ValidationError as error:
            problem = error.errors()[0]
            raise InputError(f"--{problem['loc'][0]}: {problem['input']!r} is not valid.") from None
        self.schedule = f"{schedule['cron']} ({schedule['timezone']})"
        scheduled["parameters"]["workspace"] = str(workspace or "")

    def register(self) -> None:
        """Create the work pool and the deployments, or update the deployments if they exist."""
        # `prefect work-pool create` would make the server fetch a list of workers from GitHub.
        template = ProcessWorker.get_default_base_job_template()
        pool = WorkPoolCreate(name=self.pool, type=ProcessWorker.type, base_job_template=template)
        with get_client(sync_client=True) as client, suppress(ObjectAlreadyExists):
            client.create_work_pool(pool)
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "prefect.yaml").write_text(yaml.safe_dump(self._config))
            done = subprocess.run(
                [*PREFECT_COMMAND, "--no-prompt", "deploy", "--all"],
                cwd=folder,
                env=os.environ
                | get_current_settings().to_environment_variables(exclude_unset=True),
                capture_output=True,
                text=True,
            )
        if done.returncode:
            raise RunError(f"`prefect deploy` failed:\n{done.stdout}{done.stderr}")
