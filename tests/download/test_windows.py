"""A fetched window gives the source's own pixels, for few of its bytes."""

import numpy as np
import pytest
from PIL import Image

from clipmill.media.sampling import sample
from clipmill.tasks.download.remote import RemoteFile
from support.misread import MISREAD
from support.servers import Fault
from support.videos import AWKWARD, Numbered, read_indices, write_long

DASH = {"movflags": "dash+global_sidx+frag_keyframe"}


def assert_same(fetched, source, window):
    ours, theirs = sample(*fetched, count=15, size=32), sample(source, *window, count=15, size=32)
    assert np.array_equal(ours.pixels, theirs.pixels)


@pytest.mark.parametrize("video", AWKWARD, ids=lambda video: video.name)
def test_awkward_windows_are_the_same_over_http(get, server, video):
    source = video.write(server.folder)
    windows = [(0, 0.5), (1.84, 1.92), (2.77, 4.5), (None, None)]
    results = get(server.url(video.name), windows)
    for fetched, window in zip(results, windows, strict=True):
        assert_same(fetched, source, window)
    is_cut = results[1].path.read_bytes() != source.read_bytes()
    assert is_cut == (source.suffix not in (".avi", ".gif", ".mpg"))
    assert results[-1].path.read_bytes() == source.read_bytes()


@pytest.mark.parametrize("video", MISREAD, ids=lambda video: video.name)
def test_a_cut_keeps_its_colours_and_starts_at_a_true_keyframe(get, server, video):
    source = video.write(server.folder)
    windows = [(1.27, 2.1), (2.77, 3.4)]
    for fetched, window in zip(get(server.url(video.name), windows), windows, strict=True):
        got = sample(*fetched, count=15, size=48)
        assert read_indices(got.pixels) == video.on_screen(*window, 15)
        is_cut = fetched.path.read_bytes() != source.read_bytes()
        assert is_cut == (source.suffix not in (".avi", ".mpg", ".vob"))


@pytest.mark.parametrize(
    ("name", "muxer"), [("long.mp4", {}), ("dash.mp4", DASH), ("long.mkv", {}), ("long.ts", {})]
)
def test_fifteen_seconds_of_ten_minutes_move_under_a_tenth(get, server, name, muxer):
    source = write_long(server.folder / name, 10, muxer)
    [fetched] = get(server.url(name), [(301.3, 316.3)])
    assert server.bytes_sent < source.stat().st_size / 10
    assert fetched.path.stat().st_size < source.stat().st_size / 20
    assert_same(fetched, source, (301.3, 316.3))


@pytest.mark.parametrize("name", ["minute.mp4", "minute.mkv", "minute.ts"])
def test_a_window_has_the_same_bytes_however_it_arrives(get, server, name):
    write_long(server.folder / name, 1)
    [alone] = get(server.url(name), [(30, 35)])
    server.faults = [None, Fault(), Fault(500), None, Fault()]
    [_, interrupted] = get(server.url(name), [(50, 55), (30, 35)])
    server.ranges = False
    [unranged] = get(server.url(name), [(30, 35)])
    assert len({alone.path, interrupted.path, unranged.path}) == 3
    assert alone.path.read_bytes() == interrupted.path.read_bytes() == unranged.path.read_bytes()


@pytest.mark.parametrize("lengths", [True, False])
def test_a_server_without_ranges_is_asked_once(get, server, lengths):
    server.ranges, server.lengths = False, lengths
    source = write_long(server.folder / "plain.mp4", 1)
    windows = [(40, 45), (2, 3)]
    for fetched, window in zip(get(server.url("plain.mp4"), windows), windows, strict=True):
        assert_same(fetched, source, window)
    assert len(server.requests) == 1


@pytest.mark.parametrize(("name", "muxer"), [("live.flv", {}), ("live.mkv", {"live": "1"})])
def test_many_windows_do_not_each_read_a_file_with_no_index(get, server, monkeypatch, name, muxer):
    source, sizes, read = write_long(server.folder / name, 4, muxer), [], RemoteFile.readinto

    def counting(remote, buffer):
        sizes.append(read(remote, buffer))
        return sizes[-1]

    monkeypatch.setattr(RemoteFile, "readinto", counting)
    windows = [(start, start + 1) for start in range(160, 240, 4)]
    results = get(server.url(name), windows)
    assert sum(sizes) < 5 * source.stat().st_size  # Reading from the start each time takes 19.
    assert_same(results[-1], source, windows[-1])


@pytest.mark.parametrize(
    "video",
    [Numbered("many.avi"), Numbered("one_key.mp4", options={"x264-params": "keyint=infinite"})],
    ids=lambda video: video.name,
)
def test_windows_that_cannot_be_cut_small_share_one_file(get, server, scratch, video):
    source = video.write(server.folder)
    windows = [(start / 10, start / 10 + 0.2) for start in range(38)]
    *results, late = get(server.url(video.name), [*windows, (6, 9)])
    assert "past the end" in late.reason
    assert sum(path.stat().st_size for path in scratch.iterdir()) < 6 * source.stat().st_size
    for fetched, window in zip(results, windows, strict=True):
        assert_same(fetched, source, window)


def test_a_window_past_the_end_fails_alone_and_leaves_no_file(get, server, scratch):
    late, long, good = get(server.url("a.mp4"), [(6, 9), (3.9, 40), (1, 2)])
    assert "past the end" in late.reason and late.permanent
    assert "most of the clip is missing" in long.reason and long.permanent
    assert list(scratch.iterdir()) == [good.path]
    assert good.path.suffix == ".mp4"


def test_an_image_is_kept_whole(get, server):
    Image.new("RGB", (8, 8), "red").save(server.folder / "a.png")
    [fetched] = get(server.url("a.png"))
    assert fetched.path.read_bytes() == (server.folder / "a.png").read_bytes()


def test_the_size_limit_counts_what_a_clip_needs(get, server):
    write_long(server.folder / "big.mp4", 1)
    whole, part = get(server.url("big.mp4"), [(None, None), (10, 12)], max_megabytes=0.8)
    assert "limit of 0.8 MB" in whole.reason and not whole.permanent
    assert part.path.exists() and server.bytes_sent < 0.8e6
    server.ranges = False
    for server.lengths in (True, False):
        [part] = get(server.url("big.mp4"), [(10, 12)], max_megabytes=0.8)
        assert "limit of 0.8 MB" in part.reason
