"""yt-dlp's real YouTube extractor, with every request sent to a stand-in on loopback."""

import pytest

from clipmill.media.sampling import sample
from support.servers import Fault, playable, serve_youtube, unplayable
from support.videos import Numbered, read_indices

ID = "abcdefghijk"
URL = f"https://www.youtube.com/watch?v={ID}"


@pytest.fixture
def youtube(videos):
    with serve_youtube(videos) as site:
        site.players[ID] = playable(site, ID, {360: "a.mp4"})
        yield site


def paths(site):
    return [request.path for request in site.requests]


def test_a_source_is_resolved_once_for_all_its_windows(get, youtube):
    get(URL)
    for_one = paths(youtube)
    youtube.requests.clear()
    windows = [(0, 1), (1.3, 2.9), (3, None)]
    for fetched, window in zip(get(f"{URL}&list=PL0123456789", windows), windows, strict=True):
        got = sample(*fetched, count=5, size=48)
        assert read_indices(got.pixels) == Numbered("a.mp4").on_screen(*window, 5)
    assert paths(youtube) == for_one


@pytest.mark.parametrize(("max_height", "taken"), [(360, 360), (300, 144), (100, 144), (999, 720)])
def test_the_largest_format_within_max_height_is_taken(get, youtube, max_height, taken):
    youtube.players[ID] = playable(youtube, ID, {h: f"{h}.mp4" for h in (144, 360, 720)})
    [error] = get(URL, max_height=max_height)
    assert paths(youtube)[-1] == f"/{taken}.mp4"
    assert not error.permanent, "a media link that is not found may only have expired"


@pytest.mark.parametrize(
    ("reason", "detail", "cause", "permanent"),
    [
        ("Private video", "Sign in if you've been granted access to this video", "private", True),
        ("Video unavailable", "This video has been removed by the uploader", "removed", True),
        ("Video unavailable", "It contains content from X, who has blocked it", "blocked", True),
        (
            "Video unavailable",
            "The uploader has not made this video available in your country",
            "blocked in this country",
            True,
        ),
        ("Sign in to confirm your age", "", "download.cookies", False),
        ("Video unavailable", "", "Video unavailable", False),
        ("Something new", "", "Something new", False),
    ],
)
def test_refusals(get, youtube, reason, detail, cause, permanent):
    youtube.players[ID] = unplayable(reason, detail)
    [error] = get(URL)
    assert cause in error.reason and error.permanent == permanent


@pytest.mark.parametrize(
    ("refusal", "cause"),
    [
        (unplayable("Sign in to confirm you\u2019re not a bot"), "bot check"),
        (
            unplayable("Video unavailable", "This content isn't available, try again later."),
            "rate limit",
        ),
        (Fault(429), "HTTP 429"),
    ],
)
def test_a_rate_limit_pauses_all_of_youtube(get, youtube, refusal, cause):
    if isinstance(refusal, Fault):
        youtube.faults = [refusal] * 99
    else:
        youtube.players[ID] = refusal
    [first] = get(URL)
    youtube.requests.clear()
    [second] = get("https://youtu.be/ABCDEFGHIJK")
    assert cause in first.reason and cause in second.reason
    assert not first.permanent and not second.permanent
    assert youtube.requests == []


@pytest.mark.parametrize("status", [404, 503])
def test_an_outage_marks_no_video_dead(get, youtube, status):
    youtube.faults = [Fault(status)] * 99
    [error] = get(URL, retries=0)
    assert f"HTTP {status}" in error.reason and not error.permanent
    youtube.faults = []
    assert get(URL)[0].path.exists()


def test_a_cookie_that_the_site_repeats_is_left_out_of_the_reason(get, youtube, tmp_path):
    (cookies := tmp_path / "cookies.txt").write_text(".youtube.com\tTRUE\t/\tTRUE\t0\tid\ts3cret\n")
    youtube.players[ID] = unplayable("Bad session s3cret")
    assert get(URL, cookies=cookies)[0].reason == "the site gave no video: Bad session ..."
