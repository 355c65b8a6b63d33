"""The sampling rule, on videos that readers get wrong."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from io import FileIO

import av
import numpy as np
import pytest
from av.video.reformatter import VideoReformatter
from hypothesis import given, settings
from hypothesis import strategies as st

from clipmill.media import pictures
from clipmill.media.decoding import decode_fully
from clipmill.media.sampling import sample
from clipmill.media.skipping import decode_quickly
from clipmill.media.timeline import scan
from clipmill.media.video import Video
from clipmill.media.windows import sample_window
from support.videos import AWKWARD, Numbered, read_indices, steady, write_long, write_mp4


@pytest.fixture(scope="module")
def folder(tmp_path_factory, written):
    folder = tmp_path_factory.mktemp("awkward")
    for video in AWKWARD:
        (folder / video.name).hardlink_to(written(video))
    return folder


@pytest.mark.parametrize("video", AWKWARD, ids=lambda video: video.name)
def test_awkward_video_gives_the_pictures_on_screen(folder, video):
    for window in [(None, None), (0.9, 0.97), (2.77, 3.4), (1.44, 5.5)]:
        got = sample(folder / video.name, *window, count=15, size=48)
        assert read_indices(got.pixels) == video.on_screen(*window, 15)


@settings(max_examples=80, deadline=None, derandomize=True, database=None)
@given(st.sampled_from(AWKWARD), st.integers(0, 340), st.integers(1, 450), st.integers(1, 20))
def test_any_window_follows_the_rule(folder, video, start, length, count):
    window = start / 100, min(start + length, 450) / 100
    got = sample(folder / video.name, *window, count=count, size=48)
    assert read_indices(got.pixels) == video.on_screen(*window, count)


def test_a_seek_in_a_program_stream_with_few_timestamps_lands_on_the_right_picture(folder):
    for index in range(100):
        got = sample(folder / "mpeg2.mpg", index / 25, (index + 1) / 25, count=1, size=48)
        assert (read_indices(got.pixels), got.seconds.tolist()) == ([index], [index / 25])


def test_seconds_count_from_the_first_displayed_picture(folder):
    got = sample(folder / "late_start.ts", 1, 3, count=4, size=32)
    assert got.seconds.tolist() == [1.24, 1.72, 2.24, 2.72]
    assert (got.pixels.shape, got.pixels.dtype) == ((4, 32, 32, 3), np.uint8)


def test_a_time_exactly_on_a_change_takes_the_new_picture(tmp_path):
    path = Numbered("a.mp4", steady(30, 10)).write(tmp_path)
    assert read_indices(sample(path, 0, 3, count=5, size=48).pixels) == [3, 9, 15, 21, 27]


@pytest.mark.parametrize("name", ["a.mkv", "a.avi"])
def test_tags_that_are_not_utf8_do_no_harm(tmp_path, name):
    path = Numbered(name, steady(3), codec="mpeg4").write(tmp_path)
    assert b"Lavf" in path.read_bytes()  # the muxer's own tag
    path.write_bytes(path.read_bytes().replace(b"Lavf", "Café".encode("latin-1")))
    assert read_indices(sample(path, None, None, count=3, size=48).pixels) == [0, 1, 2]


def test_a_single_picture_is_repeated(tmp_path):
    path = Numbered("one.mp4", steady(1)).write(tmp_path)
    assert read_indices(sample(path, None, None, count=3, size=48).pixels) == [0, 0, 0]


def test_a_recording_that_joins_an_open_gop_starts_at_its_first_decodable_picture(folder, tmp_path):
    data = (folder / "open_gop.ts").read_bytes()
    with av.open(folder / "open_gop.ts") as container:
        position = list(container.demux())[10].pos
    (tmp_path / "joined.ts").write_bytes(data[: 3 * 188] + data[position:])
    got = sample(tmp_path / "joined.ts", 0, 0.12, count=3, size=48)
    assert read_indices(got.pixels) == [24, 25, 26]


def test_skipping_pictures_changes_no_pixel(tmp_path):
    texture = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)
    path = write_mp4(tmp_path / "a.mp4", (np.roll(texture, i, axis=1) for i in range(100)))
    with path.open("rb") as file, closing(Video(file)) as video:
        ticks = scan(video, None, None).shown[2::7]
        quick = {t: f.to_ndarray() for t, f in decode_quickly(video, ticks)}
        full = {t: f.to_ndarray() for (t, f), _ in decode_fully(video, ticks)}
    assert sorted(quick) == sorted(full) == ticks
    assert all(np.array_equal(quick[tick], full[tick]) for tick in ticks)


def test_a_window_of_a_long_file_reads_little_of_it(tmp_path):
    class Counting(FileIO):
        count = 0

        def read(self, size=-1):
            self.count += size
            return super().read(size)

    path = write_long(tmp_path / "long.mp4", 10)
    with Counting(path) as file, closing(Video(file)) as video:
        got = sample_window(video, scan(video, 300, 315).bounds, count=15, size=32)
    assert got.seconds.tolist() == [300.5 + i for i in range(15)]
    assert file.count < path.stat().st_size / 10


def test_threads_get_the_same_pictures(folder):
    def indices(video):
        return read_indices(sample(folder / video.name, 1, 3, count=5, size=48).pixels)

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(indices, AWKWARD)) == [video.on_screen(1, 3, 5) for video in AWKWARD]


@pytest.mark.parametrize("layout", ["yuv420p", "yuv444p", "yuv420p10le", "gray", "rgb24"])
@pytest.mark.parametrize(("width", "height"), [(320, 236), (224, 240), (160, 360), (640, 448)])
def test_the_quick_conversion_changes_no_pixel(layout, width, height):
    noise = np.random.default_rng(height).integers(256, size=(height, width, 3), dtype=np.uint8)
    frame = av.VideoFrame.from_ndarray(noise).reformat(format=layout)
    plain = frame.reformat(224, 224, "rgb24", interpolation=pictures._SCALING).to_ndarray()
    assert np.array_equal(pictures.from_frame(frame, 224, VideoReformatter()), plain)
