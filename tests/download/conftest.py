import threading

import pytest

from clipmill.tasks.download.fetch import Window, fetch
from clipmill.tasks.download.hosts import forget_hosts
from clipmill.tasks.download.settings import DownloadSettings
from support.servers import serve
from support.videos import Numbered

NO_WAITS = {"interval_seconds": 0, "youtube_interval_seconds": 0, "backoff_seconds": 0}


@pytest.fixture(autouse=True)
def fresh_hosts():
    yield
    forget_hosts()


@pytest.fixture(scope="session")
def videos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    Numbered("a.mp4").write(folder)
    return folder


@pytest.fixture
def server(videos):
    with serve(videos) as server:
        yield server


@pytest.fixture
def scratch(tmp_path):
    (tmp_path / "scratch").mkdir()
    return tmp_path / "scratch"


@pytest.fixture
def get(scratch):
    """`fetch` as a list, with no pacing. Keywords are settings."""

    def get(url, windows=((1, 3),), stop=None, **changes):
        settings = DownloadSettings(**NO_WAITS | changes)
        spans = [Window(*window) for window in windows]
        return list(fetch(url, spans, scratch, settings, stop or threading.Event()))

    return get
