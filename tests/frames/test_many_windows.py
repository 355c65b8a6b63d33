"""Windows that share a pass of the decoder come out as they do alone, for little more work."""

import random
import tracemalloc

import numpy as np
import pytest
from PIL import Image

from clipmill.media import limits
from clipmill.media.errors import ClipError
from clipmill.media.sampling import sample, sample_windows
from support.videos import Numbered, read_indices, steady, write_long

PLAIN = Numbered("plain.mp4", steady(200))


def described(result):
    if isinstance(result, ClipError):
        return result.reason, result.permanent
    return result.seconds.tolist(), result.duration, result.pixels.tobytes()


def alone(path, window):
    try:
        return sample(path, *window, count=3, size=24)
    except ClipError as error:
        return error


def assert_same_as_alone(path, windows):
    results = list(sample_windows(path, iter(windows), count=3, size=24))
    for window, result in zip(windows, results, strict=True):
        assert described(result) == described(alone(path, window)), window
    return results


def scattered(count, seconds, seed=0):
    rng = random.Random(seed)
    starts = [rng.randrange(100 * seconds) / 100 for _ in range(count)]
    return [(start, start + rng.choice([0.03, 0.4, 1.5])) for start in starts]


def test_awkward_windows_are_the_same_as_alone(written, awkward):
    touching, bad = [(1, 2), (2, 3), (1, 2)], [(3, 2), (90, 91), (3, 60)]
    results = assert_same_as_alone(written(awkward), [*scattered(4, 3), *bad, *touching, (2, None)])
    assert sum(isinstance(result, ClipError) for result in results) == len(bad)


def test_distant_windows_are_the_same_as_alone(written, long):
    assert_same_as_alone(written(long), scattered(8, 125))


def test_overlapping_windows_decode_each_picture_once(written, long, work):
    path, windows = written(long), [(start, start + 4) for start in range(117)]
    for window, got in zip(windows, sample_windows(path, windows, count=5, size=48), strict=True):
        assert read_indices(got.pixels) == long.on_screen(*window, 5)
    assert work["decoded"] <= 600
    assert work["demuxed"] < 2.5 * 600


def test_windows_with_gaps_decode_a_picture_twice_at_most(written, long, work):
    windows = [(start, start + 1) for start in range(0, 120, 13)]
    assert len(list(sample_windows(written(long), windows, count=2, size=16))) == 10
    assert work["decoded"] < 2 * 600


@pytest.mark.parametrize(("name", "muxer"), [("a.flv", {}), ("a.mkv", {"live": "1"}), ("a.ts", {})])
def test_distant_windows_do_not_each_read_a_file_with_no_index(tmp_path, work, name, muxer):
    path = write_long(tmp_path / name, 10, muxer)
    windows = [(start, start + 1) for start in range(300, 600, 20)]
    results = sample_windows(path, windows, count=1, size=16)
    assert [got.seconds[0] for got in results] == [start + 0.5 for start, _ in windows]
    assert work["bytes"] < 2 * path.stat().st_size  # Reading from the start each time takes 11.
    assert work["decoded"] < 10 * len(windows)


@pytest.mark.parametrize("order", [sorted, lambda windows: sorted(windows, reverse=True), list])
def test_few_windows_are_held_at_a_time(written, monkeypatch, order):
    path, windows = written(PLAIN), order([(0, 8), *scattered(150, 6)])
    window_bytes = 4 * 96 * 96 * 3
    monkeypatch.setattr("clipmill.media.windows._HELD_BYTES", 10 * window_bytes)
    tracemalloc.start()
    try:
        results = sample_windows(path, windows, count=4, size=96)
        got = [read_indices(result.pixels) for result in results]
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert got == [PLAIN.on_screen(start, round(end, 2), 4) for start, end in windows]
    assert peak < 40 * window_bytes


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts", "a.avi", "a.flv"])
def test_damage_harms_a_window_just_as_it_does_alone(tmp_path, name):
    path = Numbered(name, steady(200), size=(48, 48)).write(tmp_path)
    intact = np.frombuffer(path.read_bytes(), np.uint8)
    for seed in range(4):
        rng, damaged = np.random.default_rng(seed), intact.copy()
        damaged[rng.integers(len(intact) // 2, len(intact) * 2 // 3, 20)] = rng.integers(0, 256, 20)
        path.write_bytes(damaged.tobytes())
        first, *_ = assert_same_as_alone(path, [(0, 0.1), *scattered(12, 8, seed)])
        assert not isinstance(first, ClipError)


def test_a_cut_off_file_gives_the_windows_in_its_intact_part(tmp_path):
    path = Numbered("a.mkv", steady(200)).write(tmp_path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    good, *cut_off = assert_same_as_alone(path, [(0, 1), (0, None), (7, 8)])
    assert good.duration == 1 and all("cut off" in error.reason for error in cut_off)


def test_the_limit_on_pictures_is_for_each_window(written, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CLIP_PICTURES", 70)
    whole, *short = assert_same_as_alone(written(PLAIN), [(0, 8), *((s, s + 1) for s in range(8))])
    assert "limit" in whole.reason and [got.duration for got in short] == [1] * 8


def test_files_that_are_no_videos_answer_for_every_window(tmp_path):
    (tmp_path / "frames").mkdir()
    Image.new("RGB", (8, 8), "red").save(tmp_path / "frames/1.png")
    (tmp_path / "empty.mp4").touch()
    for name in ("frames", "frames/1.png", "empty.mp4", "gone.mp4"):
        assert len(assert_same_as_alone(tmp_path / name, [(1, 2), (None, None)])) == 2
        assert assert_same_as_alone(tmp_path / name, []) == []
