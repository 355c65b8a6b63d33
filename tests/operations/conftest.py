import shutil
import signal
import threading

import pytest

from clipmill.tasks.download.stage import REMOTE_BATCH
from support.prefect_server import serving
from support.servers import Fault, serve


@pytest.fixture(scope="session")
def served(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("served")) as server:
        yield server
        assert server.process.stop(signal.SIGINT) == 0
        assert server.process.family() == []


@pytest.fixture
def unbuilt(built):
    """The very files of `finished`, before any run: x264 does not repeat itself exactly."""
    shutil.rmtree(built.workspace)
    built.configure()
    return built


@pytest.fixture
def stalled(fresh):
    """Make `fresh` download a first shard and then hang. The event is set once it hangs."""
    with serve(fresh.data / "videos") as first, serve(fresh.data / "videos") as second:
        # Links are fetched in sorted order.
        good, bad = sorted([first, second], key=lambda site: site.url(""))
        bad.faults = [Fault(hang=(hanging := threading.Event()))]
        urls = [(good if n < REMOTE_BATCH else bad).url(f"c{n}.mp4") for n in range(10)]
        clips = fresh.read("clips").drop(columns="path")
        fresh.write("clips", clips.assign(url=urls))
        fresh.configure({"download.workers": 1, "download.timeout_seconds": 3600})
        yield hanging
