"""Kill `clipmill run` at seeded moments in every stage, and check that no harm is done.

    PYTHONPATH=tests python benchmarks/kills.py --kills 50

A round kills one run after each number of finished stages, then lets one finish and compares its
workspace with an uninterrupted run's. Rounds start alternately from older tables and from nothing.
Meanwhile a reader checks that every published table is, row for row, the older one or the final
one.

A moment is counted in changes to the workspace's files, plus a few milliseconds: by the clock
alone, most would fall while libraries load, and a seed would not repeat on a busy machine.
"""

import argparse
import logging
import multiprocessing
import os
import random
import shutil
import signal
import sys
import tempfile
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path

import pyarrow.parquet as pq

from clipmill.storage import upkeep
from clipmill.storage.store import Store
from support.project import STAGES, Project, computed, write_clip
from support.servers import serve

CHANGES = {"os.mkdir", "os.rename", "os.link", "os.remove", "os.rmdir"}
JITTER_SECONDS = 0.003
# Runs are forked from a process that has imported these, which saves seconds each.
SLOW_IMPORTS = ["__main__", "torchvision", "sklearn.metrics", "prefect.server.api.server"]
processes = multiprocessing.get_context("forkserver")


def watched_run(workspace, changes, moment):
    """Be `clipmill run`, count each stage's changes, and die at the moment if there is one."""
    from clipmill.cli import main

    stage = 0

    def on_log(record):
        nonlocal stage
        stage += "computed" in record.msg and stage + 1 < len(STAGES)
        return True

    def on_event(event, arguments):
        if event in CHANGES and str(workspace) in str(arguments):
            changes[stage] += 1
            if moment and (stage, changes[stage]) >= moment[:2]:
                threading.Timer(moment[2], os.kill, (os.getpid(), signal.SIGKILL)).start()

    logging.getLogger("clipmill").addFilter(on_log)
    sys.addaudithook(on_event)
    sys.argv = ["clipmill", "run", str(workspace)]
    with (workspace.parent / "log").open("w") as log, redirect_stdout(log), redirect_stderr(log):
        main()


def run(project, moment=None):
    """Return how many changes each stage made."""
    changes = processes.Array("i", len(STAGES), lock=False)
    process = processes.Process(target=watched_run, args=(project.workspace, changes, moment))
    process.start()
    process.join()
    expected = -signal.SIGKILL if moment else 0
    assert process.exitcode == expected, (process.exitcode, (project.root / "log").read_text())
    return list(changes)


def tables(project):
    """Read every published table as a plain Parquet reader does, in an order of its own."""
    found = {}
    for folder in project.workspace.glob("tables/[!.]*"):
        table = read_whole(folder)
        found[folder.name] = table.sort_by(table.column_names[0]) if len(table) else table
    return found


def read_whole(folder):
    """A table that switches under its reader gives an error, and is then read again."""
    while True:
        before = folder.stat().st_ino
        try:
            return pq.read_table(folder)
        except FileNotFoundError:
            if folder.stat().st_ino == before:
                raise


def same(ours, theirs):
    return ours.equals(theirs) or ours.to_pandas().equals(theirs.to_pandas())  # NaN equals NaN


@contextmanager
def reading(project, versions, counts):
    """Check the tables over and over while the block runs."""
    done = threading.Event()

    def read():
        while not done.wait(0.1):
            for name, table in tables(project).items():
                assert any(same(table, version[name]) for version in versions), f"{name}: {table}"
                counts["tables read"] += 1

    with ThreadPoolExecutor() as pool:
        reader = pool.submit(read)
        try:
            yield
        finally:
            done.set()
            reader.result()


def make_outdated(project, site):
    """Build a workspace, then change its data so that every stage has work."""
    clips = project.read("clips")
    linked = clips.index % 3 == 0
    clips["url"] = clips["clip_id"].map(lambda name: site.url(f"{name}.mp4")).where(linked)
    clips["path"] = clips["path"].mask(linked)
    project.write("clips", clips.drop(index=[3, 4]))
    project.configure({"frames.count": 1})
    run(project)
    project.write("clips", clips)
    project.edit("captions", "c1", "caption", "a blue box slides")
    write_clip(project.video("c1"), "blue", seed=99)


def check_finished(project, expected):
    run(project)
    project.assert_same_tables(expected)
    reports = (each.workspace / "report.html" for each in (project, expected))
    assert len(set(map(Path.read_bytes, reports))) == 1
    assert computed(project.plan()) == {}
    assert list(upkeep.damage(upkeep.checksums(Store(project.workspace)).items())) == []


def survive(kills, chance, folder):
    outdated, counts, names = Project.create(folder / "outdated"), Counter(), list(STAGES)
    with serve(outdated.data / "videos") as site:
        make_outdated(outdated, site)
        blank = outdated.copy(folder / "blank")
        shutil.rmtree(blank.workspace)
        blank.workspace.mkdir()
        shutil.copy(outdated.workspace / "clipmill.toml", blank.workspace)
        starts = [outdated, blank][: 1 + (kills > len(names))]
        expected = [start.copy(folder / f"{start.root.name}-expected") for start in starts]
        changes = [run(project) for project in expected]
        versions = tables(outdated), tables(expected[0])
        for number, first in enumerate(range(0, kills, len(names))):
            project = starts[number % 2].copy(folder / f"round-{number}")
            stages = sorted(chance.sample(range(len(names)), min(kills - first, len(names))))
            with reading(project, versions, counts):
                for stage in stages:
                    # A resumed stage has less to do, and the last has no later change to die at.
                    most = changes[number % 2][stage] // (2 if stage == len(names) - 1 else 1)
                    moment = (
                        stage,
                        chance.randint(1, max(most, 1)),
                        chance.uniform(0, JITTER_SECONDS),
                    )
                    hit = max(i for i, count in enumerate(run(project, moment)) if count)
                    counts[f"kills after {hit:2} stages"] += 1
                    print(f"Killed after {hit} finished stages", flush=True)
                check_finished(project, expected[-1])
    return counts


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(
            PREFECT_HOME=f"{folder}/prefect",
            PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL="CRITICAL",
            PREFECT_SERVER_ANALYTICS_ENABLED="false",
            DO_NOT_TRACK="1",
        )
        processes.set_forkserver_preload(SLOW_IMPORTS)
        counts = survive(options.kills, random.Random(options.seed), Path(folder))
    print(", ".join(f"{count} {what}" for what, count in sorted(counts.items())))
    print(f"After {options.kills} kills, every workspace equals an uninterrupted one.")


if __name__ == "__main__":
    main()
