"""What HTTP allows a server to do."""

import threading

import pytest

from clipmill.tasks.download.client import Client
from clipmill.tasks.download.settings import DownloadSettings
from support.servers import Fault, serve
from support.videos import write_long

WINDOW = [(30, 35)]


@pytest.fixture(scope="module")
def long_video(videos):
    write_long(videos / "long.mp4", 1)
    return "long.mp4"


def test_a_redirect_is_followed_once_and_takes_no_login_elsewhere(get, server, long_video):
    with serve(server.folder) as other:
        server.moved["/start"] = other.url(long_video)
        [fetched] = get(server.url("start").replace("://", "://me:s3cret@"), WINDOW)
    assert fetched.path.exists()
    assert len(server.requests) == 1 < len(other.requests)
    assert not any("Authorization" in request.headers for request in other.requests)


def test_a_redirect_within_a_host_keeps_the_login(get, server, long_video):
    server.moved["/start"] = f"/{long_video}"
    get(server.url("start").replace("://", "://me:s3cret@"), WINDOW)
    assert [request.path for request in server.requests].count("/start") == 1
    assert all("Authorization" in request.headers for request in server.requests)


def test_an_address_that_expires_is_asked_for_again(get, server, long_video):
    with serve(server.folder) as other:
        server.moved["/start"], other.faults = other.url(long_video), [None, Fault(403)]
        [fetched] = get(server.url("start"), WINDOW)
    assert fetched.path.exists()
    assert len(server.requests) == 2


@pytest.mark.parametrize(
    "habit", [{"gzip": "file"}, {"gzip": "response"}, {"states_size": False}], ids=str
)
def test_compressed_and_unsized_ranges_give_the_same_cut(get, server, long_video, habit):
    [expected] = get(server.url(long_video), WINDOW)
    vars(server).update(habit)
    [fetched] = get(server.url(long_video), WINDOW)
    assert fetched.path.read_bytes() == expected.path.read_bytes()


@pytest.mark.parametrize(
    "body",
    ['{"error": "quota"}', '<?xml version="1.0"?>\n<Error><Code>SlowDown</Code></Error>', "Denied"],
)
def test_an_error_with_status_200_is_temporary(get, server, body):
    (server.folder / "error.mp4").write_text(body)
    [error] = get(server.url("error.mp4"))
    assert "gives text" in error.reason and not error.permanent


def test_a_signed_link_that_is_gone_may_only_have_expired(get, server):
    server.faults = [Fault(410)]
    assert not get(f"{server.url('a.mp4')}?token=1&expires=2")[0].permanent


def test_a_dropbox_share_link_asks_for_the_file():
    link = "https://www.dropbox.com/scl/fi/abc/a.mp4?rlkey=xyz&dl="
    with Client(f"{link}0", DownloadSettings(), threading.Event()) as client:
        client.urlopen = None  # so that nothing can be sent
        assert client.locate().url == f"{link}1"
