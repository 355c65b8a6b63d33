import shutil
import signal
import threading
from types import SimpleNamespace

import pytest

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
    """A copy of `finished` before any run. New videos would differ, as x264 is not repeatable."""
    shutil.rmtree(built.workspace)
    built.configure()
    return built


@pytest.fixture
def hanging_host(fresh):
    """Make `fresh` download eight clips and then hang until `release()` is called."""
    with serve(fresh.data / "videos") as first, serve(fresh.data / "videos") as second:
        # Links are fetched in sorted order.
        quick, slow = sorted([first, second], key=lambda site: site.url(""))
        slow.faults = [Fault(hang=(hanging := threading.Event()))]
        urls = [(quick if n < 8 else slow).url(f"c{n}.mp4") for n in range(10)]
        clips = fresh.read("clips").drop(columns="path")
        fresh.write("clips", clips.assign(url=urls))
        fresh.configure({"download.workers": 1, "download.timeout_seconds": 3600})
        # Releasing drops the hanging connection, and the download's next attempt succeeds.
        yield SimpleNamespace(hanging=hanging, release=slow.closed.set)


@pytest.fixture
def stalled(hanging_host):
    """The event that is set once the download of `fresh` hangs."""
    return hanging_host.hanging
