"""Ingesting a generated list of Kinetics-700's size. No link is fetched."""

import base64
import csv
import random
from pathlib import Path

from timing import clipmill

CLASSES = 700


def write_list(path: Path, rows: int) -> None:
    chance = random.Random(0)
    with path.open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["label", "youtube_id", "time_start", "time_end", "split"])
        for _ in range(rows):
            video = base64.urlsafe_b64encode(chance.randbytes(8)).decode()[:11]
            label, start = f"class {chance.randrange(CLASSES)}", chance.randrange(600)
            split = chance.choices(["train", "validate", "test"], [84, 5, 11])[0]
            table.writerow([label, video, start, start + 10, split])


def main(options, scratch: Path) -> None:
    write_list(listed := scratch / "kinetics.csv", options.rows)
    for split in ("given", "by-source"):
        workspace = scratch / split
        print(f"{options.rows:,} rows, data.split = {split}")
        init = clipmill("init", workspace, "--clips", listed, f"--set=data.split={split}")
        print(f"  init: {init}; {init.cpu_seconds:.1f} s of CPU")
        run = clipmill("run", workspace, "ingest", "--json")
        stage = run.stages()["ingest"]["seconds"]
        print(f"  run ingest: {run}; {run.cpu_seconds:.1f} s of CPU; the stage {stage} s")
