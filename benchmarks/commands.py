"""A workspace's first run, then every command and reader that should be quick beside it."""

import json
import socket
import subprocess
import sys
import threading
from pathlib import Path

from timing import clipmill, python, videos

READERS = {
    "batches": "for _ in ws.batches('fc7'): pass",
    "features": "for i in ids: ws.features(i, 'fc7')",
    "dataset": "for _ in dataset: pass",
}
READING = """
import sys, time, clipmill
ws = clipmill.Workspace(sys.argv[1])
dataset = ws.dataset('train')
ids = [i for batch, _ in ws.batches('fc7') for i in batch]
started = time.perf_counter()
{}
print(round(len({}) / (time.perf_counter() - started)))
"""
RESULTS = """
import sys, clipmill
test = clipmill.Workspace(sys.argv[1]).table('captions').query('split == "test"')
test = test[['clip_id', 'raw']].set_axis(['image_id', 'caption'], axis=1)
test.to_csv(sys.argv[2] + '/references.csv', index=False)
test.drop_duplicates('image_id').to_json(sys.argv[2] + '/results.json', orient='records')
print(len(test))
"""
DEPLOYED = """
import os, sys, time
os.environ.update(PREFECT_API_URL=f'http://127.0.0.1:{sys.argv[2]}/api', DO_NOT_TRACK='1')
from prefect.deployments import run_deployment
started = time.perf_counter()
run = run_deployment('clipmill/full', parameters={'workspace': sys.argv[1]}, poll_interval=0.25)
assert run.state.is_completed()
print(time.perf_counter() - started)
"""


def score(workspace: Path, scratch: Path) -> None:
    """Score each test clip's first caption against them all."""
    if python("-c", RESULTS, workspace, scratch).output.strip() != "0":
        results, references = scratch / "results.json", scratch / "references.csv"
        print(f"score: {clipmill('score', results, '--references', references)}")


def deployment(workspace: Path) -> float:
    """From asking a waiting worker for a run until the server has it as completed."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "clipmill", "serve", f"--port={port}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            next(line for line in server.stdout if line.startswith("Waiting for runs"))
            threading.Thread(target=server.stdout.read, daemon=True).start()
            return float(python("-c", DEPLOYED, workspace, port).output.split()[-1])
        finally:
            server.terminate()


def main(options, scratch: Path) -> None:
    workspace = (options.workspace or scratch / "workspace").absolute()
    if not options.workspace:
        clipmill("init", workspace, "--clips", options.folder, f"--set=device={options.device}")
    first = clipmill("run", workspace, "--json")
    print(f"first run: {first}; ", {name: s["seconds"] for name, s in first.stages().items()})
    for command in "plan", "run", "status":
        taken = min(clipmill(command, workspace) for _ in range(2))
        print(f"{command} with nothing to do: {taken}; 1/{first.seconds / taken.seconds:.0f}")
    print(f"--help: {min(clipmill('--help') for _ in range(3)).seconds:.2f} s")
    report = clipmill("run", workspace, "report", "--force", "--json").stages()["report"]
    print(f"the report: {report['seconds']} s")
    if json.loads(first.output)["scores"]:
        print(f"predict on one clip: {clipmill('predict', workspace, videos(options.folder)[0])}")
    score(workspace, scratch)
    print(f"a deployment with nothing to do: {deployment(workspace):.1f} s")
    for name, loop in READERS.items():
        script = READING.format(loop, "dataset" if name == "dataset" else "ids")
        print(f"Workspace.{name}: {python('-c', script, workspace).output.strip()} clips/s")
