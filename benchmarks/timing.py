"""Clocks for the benchmarks."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple


class Timed(NamedTuple):
    seconds: float
    peak_bytes: int
    output: str
    cpu_seconds: float

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.peak_bytes / 1e9:.2f} GB"

    def stages(self) -> dict:
        return json.loads(self.output)["stages"]


def python(*arguments: object) -> Timed:
    """Time a whole process. Its peak memory counts from ours, so keep this process small."""
    started, command = time.perf_counter(), [sys.executable, *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{' '.join(command)} failed")
    cpu_seconds = usage.ru_utime + usage.ru_stime
    return Timed(time.perf_counter() - started, usage.ru_maxrss * 1024, output, cpu_seconds)


def clipmill(*arguments: object) -> Timed:
    return python("-m", "clipmill", *arguments)


def seconds(work, clock=time.perf_counter, repeats: int = 1) -> float:
    """Return the shortest of so many runs."""
    taken = []
    for _ in range(repeats):
        started = clock()
        work()
        taken.append(clock() - started)
    return min(taken)


def videos(folder: Path) -> list[Path]:
    from clipmill.tasks.ingest.folders import VIDEO_SUFFIXES

    return sorted(path for path in folder.rglob("*") if path.suffix.lower() in VIDEO_SUFFIXES)
