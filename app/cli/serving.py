"""The command that keeps the Prefect deployments running."""

import shlex
import signal
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Option

from clipmill.engine.errors import InputError


def serve(
    port: Annotated[
        int, Option(min=1, max=65535, help="The server's port, unless PREFECT_API_URL names one.")
    ] = 4200,
    workspace: Annotated[
        Path | None,
        Option(metavar="WS", envvar="CLIPMILL_WORKSPACE", help="Re-extract it on a schedule."),
    ] = None,
    cron: Annotated[str | None, Option(help="When to re-extract. Default: daily at 03:00.")] = None,
    timezone: Annotated[str | None, Option(help="As in Europe/Paris. Default: UTC.")] = None,
) -> None:
    """Start a Prefect server and a worker, and register the deployments."""
    if (cron or timezone) and not workspace:
        raise InputError("A schedule needs a workspace. Name one with --workspace.")
    # SIGTERM acts as Ctrl-C. That needs SIGINT's handler, which a shell's background job lacks.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    with suppress(KeyboardInterrupt):
        from clipmill.engine.request import Request
        from clipmill.flows.deployments import PREFECT_COMMAND, Deployments
        from clipmill.flows.password import password_file_in_use
        from clipmill.flows.server import prefect_api
        from clipmill.flows.worker import run_worker

        workspace = Request(workspace).store.workspace if workspace else None
        deployments = Deployments(workspace, cron, timezone)
        with prefect_api(port) as url:
            deployments.register()
            print(f"Prefect is at {url.removesuffix('/api')}")
            if password := password_file_in_use():
                print(f"Its password is in {password}")
            if workspace:
                print(f"{workspace} is re-extracted at {deployments.schedule}.")
            prefect = shlex.join(PREFECT_COMMAND)
            print(_example_commands(prefect, url, password, workspace), flush=True)
            run_worker(deployments.pool)


def _example_commands(prefect: str, url: str, password: Path | None, workspace: Path | None) -> str:
    where = shlex.quote(f"workspace={workspace or '/absolute/path/of/workspace'}")
    # The line reads the password from its file, which keeps it out of this command's output.
    login = f' PREFECT_API_AUTH_STRING="$(cat {shlex.quote(str(password))})"' if password else ""
    return f"""
To try the deployments, in another terminal:
  export PREFECT_API_URL={shlex.quote(url)} DO_NOT_TRACK=1{login}
  {prefect} deployment run clipmill/full -p {where} --watch
  {prefect} deployment run clipmill/re-extract -p {where} --watch
  {prefect} deployment run clipmill/rerun-stage -p {where} -p 'stages=["captions"]' --watch

Waiting for runs. Ctrl-C stops."""
