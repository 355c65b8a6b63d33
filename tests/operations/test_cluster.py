"""The same flow on a loopback Dask cluster."""

import os
import signal
import sys

import pytest
import torch
from distributed import Client

from clipmill.storage.store import Store
from support.commands import clipmill
from support.processes import free_port, started, until
from support.project import example_plugins

ENDLESS = {"train.epochs": 10**6, "train.patience": 10**6}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """A client of a scheduler with two workers, which are replaced when they die."""
    folder, port = tmp_path_factory.mktemp("cluster"), free_port()
    address, private = f"tcp://127.0.0.1:{port}", ("--no-dashboard", "--host", "127.0.0.1")
    private += ("--dashboard-address", "127.0.0.1:0")
    scheduler = "scheduler", "--port", port
    workers = "worker", address, "--nworkers", 2, "--nthreads", 1, "--memory-limit", 0
    # Dask would give torch one thread, and on some CPUs the rounding depends on that number.
    threads = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS"), str(torch.get_num_threads()))
    with (
        started("dask", *scheduler, *private, folder=folder),
        started("dask", *workers, *private, folder=folder, env=os.environ | threads),
        Client(address, timeout=300) as client,
    ):
        client.wait_for_workers(2, timeout=300)
        yield client


def running(project, cluster, served, *arguments):
    setting = f"dask_scheduler={cluster.scheduler.address}"
    command = "clipmill", "run", project.workspace, *arguments, "--set", setting
    return started(*command, folder=project.root, env=served.env)


def busy(cluster):
    """The process ids of the workers that have a task."""
    pids = cluster.run(os.getpid)
    return [pids[worker] for worker, tasks in cluster.processing().items() if tasks]


def test_tables_equal_a_local_run_though_a_worker_is_killed(cluster, served, unbuilt, finished):
    with running(unbuilt, cluster, served) as run:
        run.wait_for("vocabulary: 1 computed")
        run.wait_for("balance: 1 computed")
        # Loading the network gives the features task seconds to be caught in.
        os.kill(until(lambda: busy(cluster))[0], signal.SIGKILL)
        assert run.finish() == 0
        assert "Traceback" not in run.said
    unbuilt.assert_same_tables(finished)
    (flow_run,) = served.runs_on(unbuilt.workspace)
    until(lambda: served.tasks(flow_run["id"]).get("train model s2vt") == "Completed")


def test_models_train_side_by_side_and_stop_with_their_run(cluster, served, built):
    built.configure(ENDLESS)
    cluster.wait_for_workers(2, timeout=300)
    with running(built, cluster, served, "train") as run:
        until(lambda: len(list(built.workspace.glob("store/scratch/*/new"))) == 2)
        assert len(set(busy(cluster))) == 2
        assert run.stop(signal.SIGINT) == 130
        assert "Traceback" not in run.said
    until(lambda: not any(cluster.run(lambda dask_worker: dask_worker.active_keys).values()))
    assert next(Store(built.workspace).history())["state"] == "cancelled"


def test_plugin_files_reach_the_workers(cluster, served, fresh):
    fresh.configure(example_plugins(fresh.root / "plugins"))
    with running(fresh, cluster, served, "evaluate", "brightness") as run:
        assert run.finish() == 0
    imported = cluster.run(lambda: [n for n in sys.modules if n.startswith("clipmill_plugin_")])
    assert any(len(names) == 3 for names in imported.values())
    assert len(fresh.open().table("brightness")) == 10
    assert fresh.open().predict(fresh.video("c9"))[0]["label"] == "blue"


def test_absent_scheduler_gets_one_line(served, fresh):
    setting = f"dask_scheduler=tcp://127.0.0.1:{free_port()}"
    env = served.env | {"DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "1s"}
    done = clipmill("run", fresh.workspace, "--set", setting, status=2, env=env)
    (line,) = done.stderr.splitlines()
    assert "no Dask scheduler answers" in line
