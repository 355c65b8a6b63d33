"""How long `clipmill run` takes to end after Ctrl-C, at moments all through a first run."""

import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

from timing import clipmill

MOMENTS = 12


def main(options, scratch: Path) -> None:
    workspace = scratch / "workspace"

    def start_afresh() -> None:
        shutil.rmtree(workspace, ignore_errors=True)
        if options.workspace:
            shutil.copytree(options.workspace, workspace)
        else:
            clipmill("init", workspace, "--clips", options.folder, f"--set=device={options.device}")

    start_afresh()
    whole = clipmill("run", workspace).seconds
    for moment in (whole * number / (MOMENTS + 1) for number in range(1, MOMENTS + 1)):
        start_afresh()
        command = [sys.executable, "-m", "clipmill", "run", workspace]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as run:
            time.sleep(moment)
            run.send_signal(signal.SIGINT)
            sent = time.perf_counter()
            said = run.communicate()[1].decode()
        taken = time.perf_counter() - sent
        done = [line.partition(":")[0] for line in said.splitlines() if " computed, " in line]
        print(f"at {moment:.1f} s, after {done[-1:]}: {taken:.2f} s, status {run.returncode}")
        assert "Traceback" not in said, said
