"""Dead links, passing trouble, and politeness, on plain HTTP links."""

import errno
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from clipmill.engine.errors import InputError
from clipmill.tasks.download import hosts
from clipmill.tasks.download.fetch import Fetched
from support.servers import Fault, serve
from support.videos import write_long


class Clock(threading.Event):
    """A stop event whose waits pass at once, and are noted."""

    def __init__(self):
        super().__init__()
        self.now = 0.0

    def monotonic(self):
        return self.now

    def wait(self, timeout=None):
        self.now += timeout
        return False


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr(hosts, "time", clock := Clock())
    return clock


@pytest.fixture
def closed_port():
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        yield unlistening.getsockname()[1]


@pytest.mark.parametrize(
    ("status", "permanent", "requests"),
    [(404, True, 1), (410, True, 1), (403, False, 1), (418, False, 1), (500, False, 3)],
)
def test_statuses(get, server, status, permanent, requests):
    server.faults = [Fault(status)] * 9
    errors = get(server.url("a.mp4"), [(0, 1), (1, 2)])
    assert [(f"HTTP {status}" in e.reason, e.permanent) for e in errors] == [(True, permanent)] * 2
    assert len(server.requests) == requests


@pytest.mark.parametrize("url", ["file:///a.mp4", "ftp://127.0.0.1/a.mp4", "a.mp4", "http://[x"])
def test_only_http_links_are_followed(get, url):
    [error] = get(url)
    assert "not an http" in error.reason and error.permanent


def test_a_redirect_is_followed_but_not_to_a_local_file(get, server):
    server.faults = [Fault(302, {"Location": server.url("a.mp4")})]
    assert isinstance(get(server.url("moved"))[0], Fetched)
    server.faults = [Fault(302, {"Location": (server.folder / "a.mp4").as_uri()})] * 9
    assert not get(server.url("moved"))[0].permanent


def test_no_network_is_temporary(get, closed_port):
    [error] = get(f"http://127.0.0.1:{closed_port}/a.mp4")
    assert "cannot be reached" in error.reason and not error.permanent


def test_a_page_in_place_of_the_video_is_temporary(get, server):
    (server.folder / "notice.mp4").write_text("<html>Back soon</html>")
    [error] = get(server.url("notice.mp4"))
    assert "web page" in error.reason and not error.permanent


@pytest.mark.parametrize("lengths", [True, False])
@pytest.mark.parametrize("ranges", [True, False])
def test_a_dropped_connection_is_not_taken_for_a_damaged_file(get, server, ranges, lengths):
    server.ranges, server.lengths, server.faults = ranges, lengths, [Fault()] * 9
    [error] = get(server.url("a.mp4"), [(None, None)])
    assert not error.permanent


def test_an_outage_at_any_point_is_temporary(get, server, scratch):
    write_long(server.folder / "outage.mp4", 1)
    get(server.url("outage.mp4"), [(30, 35)])[0].path.unlink()
    for answered in range(len(server.requests)):
        server.faults = [None] * answered + [Fault(503)] * 9
        [error] = get(server.url("outage.mp4"), [(30, 35)], retries=0)
        assert "HTTP 503" in error.reason and not error.permanent
    assert list(scratch.iterdir()) == []


def test_a_host_that_stays_down_is_not_asked_for_every_source(get, server, monkeypatch):
    monkeypatch.setattr(hosts, "OUTAGES_BEFORE_PAUSE", 3)
    server.outage = True
    assert not any(get(server.url(f"{i}.mp4"), retries=0)[0].permanent for i in range(6))
    assert len(server.requests) == 3


def test_retries_wait_longer_each_time(get, server, clock):
    server.faults = [Fault(502)] * 3
    [fetched] = get(server.url("a.mp4"), stop=clock, retries=3, backoff_seconds=1)
    assert fetched.path.exists() and clock.now == 1 + 2 + 4


def test_sources_are_paced(get, server, clock):
    for _ in range(3):
        get(server.url("a.mp4"), stop=clock, interval_seconds=5)
    assert clock.now == 10


@pytest.mark.parametrize("status", [429, 503])
def test_a_short_retry_after_is_sat_out(get, server, clock, status):
    server.faults = [Fault(status, {"Retry-After": "17"})]
    [fetched] = get(server.url("a.mp4"), stop=clock)
    assert fetched.path.exists() and clock.now == 17


@pytest.mark.parametrize("wait", ["3600", "Fri, 01 Jan 2100 00:00:00 GMT", None])
def test_a_long_rate_limit_pauses_that_host_only(get, server, wait):
    server.faults = [Fault(429, {"Retry-After": wait})] if wait else [Fault(429)] * 3
    for error in get(server.url("a.mp4")) + get(server.url("other.mp4")):
        assert "HTTP 429" in error.reason and not error.permanent
    assert len(server.requests) == (1 if wait else 3)
    with serve(server.folder) as another:
        assert get(another.url("a.mp4"))[0].path.exists()


def test_a_silent_server_times_out(get, server):
    server.faults = [Fault(hang=threading.Event())]
    [error] = get(server.url("a.mp4"), timeout_seconds=0.05, retries=0)
    assert "timed out" in error.reason and not error.permanent


def test_stop_interrupts_a_request(get, server):
    stop = threading.Event()
    server.faults = [Fault(hang=stop)]
    with ThreadPoolExecutor() as pool:
        [error] = pool.submit(get, server.url("a.mp4"), stop=stop, timeout_seconds=99).result(60)
    assert error.reason == "the run was stopped" and not error.permanent


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize("window", [(1, 3), (None, None)])
def test_a_full_disk_is_not_the_clips_fault(get, server, scratch, monkeypatch, window):
    (scratch / "full").symlink_to("/dev/full")
    monkeypatch.setattr("uuid.UUID.hex", "full")
    with pytest.raises(OSError, match="space") as caught:
        get(server.url("a.mp4"), [window])
    assert caught.value.errno == errno.ENOSPC


def test_cookies_are_sent_but_never_shown_or_rewritten(get, server, tmp_path, capfd):
    text = "127.0.0.1\tTRUE\t/\tFALSE\t0\tid\ts3cret\r\nbroken s3cret line\r\n"
    (cookies := tmp_path / "cookies.txt").write_bytes(text.encode())
    server.faults = [Fault(403, {"Set-Cookie": "other=1"})]
    [error] = get(server.url("a.mp4"), cookies=cookies)
    assert server.requests[0].headers["Cookie"] == "id=s3cret"
    assert cookies.read_bytes() == text.encode()
    assert "s3cret" not in error.reason + "".join(capfd.readouterr())


def test_an_unusable_cookie_file_stops_the_run(get, server, tmp_path):
    with pytest.raises(InputError, match="cannot be read"):
        get(server.url("a.mp4"), cookies=tmp_path / "cookies.txt")
    (tmp_path / "cookies.txt").write_text('[{"value": "s3cret"}]')
    with pytest.raises(InputError, match="Netscape"):
        get(server.url("a.mp4"), cookies=tmp_path / "cookies.txt")


def test_the_proxy_is_used(get, server, closed_port):
    [fetched] = get(f"http://127.0.0.1:{closed_port}/a.mp4", proxy=server.address)
    assert fetched.path.exists()


@pytest.mark.parametrize("scheme", ["http", "socks5", "gopher"])
def test_a_broken_proxy_is_never_named(get, server, closed_port, capfd, caplog, scheme):
    [error] = get(server.url("a.mp4"), proxy=f"{scheme}://me:s3cret@127.0.0.1:{closed_port}")
    shown = error.reason + caplog.text + "".join(capfd.readouterr())
    assert "s3cret" not in shown and str(closed_port) not in shown
    assert not error.permanent and server.requests == []
