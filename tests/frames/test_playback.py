"""Long recordings: their bounds, every picture in turn, and pictures at a steady pace."""

from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from itertools import count
from types import SimpleNamespace

import av
import numpy as np
import pytest
from PIL import Image

from clipmill.media import limits
from clipmill.media.errors import ClipError
from clipmill.media.playback import play, sample_steadily
from clipmill.media.sampling import clip_bounds, sample
from support.videos import Numbered, read_indices, steady, write_long

PLAIN = Numbered("plain.mp4")


def indices(path, start, end, step_seconds):
    pictures = sample_steadily(path, start, end, step_seconds=step_seconds, size=48)
    return read_indices(np.array([*pictures]))


def seconds(path, start=None, end=None):
    return [second for second, _ in play(path, start, end)]


def test_awkward_videos_play_as_they_are_sampled(written, awkward):
    path = written(awkward)
    for start, end in [(0, None), (1.3, 2.9)]:
        expected = sample(path, start, end, count=8, size=24)
        bounds = clip_bounds(path, start, end)
        assert (bounds[0], bounds[1] - start) == (start, expected.duration)
        got = sample_steadily(path, *bounds, step_seconds=expected.duration / 8, size=24)
        assert np.array_equal([*got], expected.pixels)
        assert set(expected.seconds) <= set(seconds(path, *bounds))


def test_play_gives_the_pictures_that_are_on_screen_in_the_window(written):
    assert seconds(written(PLAIN)) == [index / 25 for index in range(100)]
    assert seconds(written(PLAIN), 1.01, 1.12) == [1, 1.04, 1.08]


def test_steady_sampling_ends_with_the_window(written):
    assert indices(written(PLAIN), 3, None, 0.3) == [78, 86, 93]
    assert indices(written(PLAIN), 3.9, 4.5, 0.02) == [97, 98, 98, 99, 99]
    assert [*sample_steadily(written(PLAIN), 0, 1, step_seconds=2, size=8)] == []
    with pytest.raises(ValueError, match="step_seconds"):
        indices(written(PLAIN), 0, 1, 0)


def test_a_recording_is_decoded_once(written, long, work):
    assert indices(written(long), None, None, 1) == list(range(2, 600, 5))
    assert work["decoded"] <= 600


def test_what_follows_the_last_wanted_picture_of_a_gop_is_not_decoded(tmp_path, work):
    path = Numbered("a.mp4", options={"x264-params": "keyint=25:scenecut=0:bframes=0"})
    assert indices(path.write(tmp_path), None, None, 1) == [12, 37, 62, 87]
    assert work["decoded"] == 4 * 13


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
def test_the_bounds_of_a_long_file_take_little_reading(tmp_path, work, name):
    path = write_long(tmp_path / name, 10)
    assert clip_bounds(path, None, None) == (0, 600)
    assert work["demuxed"] < 300 and work["bytes"] < path.stat().st_size / 4


def test_only_videos_have_bounds(tmp_path):
    Image.new("RGB", (8, 8)).save(tmp_path / "1.png")
    assert clip_bounds(tmp_path, None, None) is clip_bounds(tmp_path / "1.png", 1, 2) is None


def test_joined_recordings_are_refused_and_not_taken_for_their_last_part(tmp_path):
    parts = [Numbered("a.ts", steady(length)).write(tmp_path).read_bytes() for length in (200, 50)]
    (tmp_path / "a.ts").write_bytes(b"".join(parts))
    with pytest.raises(ClipError, match="start over"):
        clip_bounds(tmp_path / "a.ts", None, None)


def test_a_transport_stream_whose_clock_wraps_is_not_taken_for_joined(tmp_path):
    path = Numbered("a.ts", first_second=2**33 // 90_000 - 2).write(tmp_path)
    assert clip_bounds(path, None, None) == (0, 4)
    assert indices(path, None, None, 1) == [12, 37, 62, 87]


def test_a_day_is_within_the_limits_and_three_days_are_not(tmp_path, monkeypatch):
    path = Numbered("a.mkv", steady(144, Fraction(1, 1800))).write(tmp_path)
    clock = count(step=100)  # Each packet takes 100 s.
    monkeypatch.setattr("clipmill.media.decoding.time", SimpleNamespace(thread_time=clock.__next__))
    monkeypatch.setattr(limits, "_CPU_SECONDS_PER_SECOND", 1000)
    monkeypatch.setattr(limits, "SPARE_CPU_SECONDS", 600)
    monkeypatch.setattr(limits, "MAX_CLIP_PICTURES", 30)
    assert clip_bounds(path, 0, 86_400) == (0, 86_400)
    assert indices(path, 0, 86_400, 1800) == list(range(48))
    assert len(seconds(path, 0, 86_400)) == 48
    with pytest.raises(ClipError, match="limit of 48 hours"):
        clip_bounds(path, None, None)


def test_a_video_that_is_slow_to_decode_for_its_size_is_refused_early(tmp_path, monkeypatch, work):
    path = Numbered("a.gif", codec="gif", pix_fmt="pal8").write(tmp_path)
    clock = count()  # Each packet takes a second.
    monkeypatch.setattr("clipmill.media.decoding.time", SimpleNamespace(thread_time=clock.__next__))
    with pytest.raises(ClipError, match="far more processor time"):
        seconds(path)
    assert work["decoded"] < 50


def test_a_generator_may_move_between_threads(written):
    pictures, got = sample_steadily(written(PLAIN), 0, 4, step_seconds=1, size=48), []
    for _ in range(4):
        with ThreadPoolExecutor(1) as thread:
            got.append(thread.submit(next, pictures).result())
    assert read_indices(np.array(got)) == [12, 37, 62, 87]


def wipe(path, first_share, last_share, folder):
    """Copy a video, with zeros in place of the packets between these shares of its length."""
    with av.open(path) as container:
        places = [packet.pos for packet in container.demux() if packet.pos]
    first, last = (places[int(share * len(places))] for share in (first_share, last_share))
    data = path.read_bytes()
    (folder / path.name).write_bytes(data[:first] + bytes(last - first) + data[last:])
    return folder / path.name


def test_a_damaged_stretch_costs_only_its_own_pictures(written, long, tmp_path):
    path = wipe(written(long), 0.3, 0.5, tmp_path)
    assert clip_bounds(path, None, None) == (0, 120)
    got = np.array([*sample_steadily(path, None, None, step_seconds=1, size=48)])
    assert len(got) == 120
    assert read_indices(got[:30]) == list(range(2, 150, 5))
    assert (got[45:52] == got[45]).all()  # The last picture before the damage stays.
    if "one_keyframe" not in long.name:
        assert read_indices(got[75:]) == list(range(377, 600, 5))
        played = seconds(path)
        assert played == sorted(set(played))
        assert played[-225:] == [index / 5 for index in range(375, 600)]


def test_a_transport_stream_is_played_past_a_megabyte_with_no_packet(tmp_path):
    path = Numbered("a.ts").write(tmp_path)
    data, middle = path.read_bytes(), path.stat().st_size // 376 * 188
    path.write_bytes(data[:middle] + bytes(188 * 6000) + data[middle:])
    assert seconds(path) == [index / 25 for index in range(100)]


def test_a_video_with_no_whole_picture_is_refused(written, tmp_path):
    data = written(PLAIN).read_bytes()
    first, last = data.index(b"mdat") + 4, data.index(b"moov") - 4
    (tmp_path / "a.mp4").write_bytes(data[:first] + bytes(last - first) + data[last:])
    for read in (seconds, lambda path: indices(path, None, None, 1)):
        with pytest.raises(ClipError, match="damaged"):
            read(tmp_path / "a.mp4")


def test_timestamps_that_thin_out_in_the_middle_are_extrapolated(tmp_path):
    class NoisyAtBothEnds(Numbered):
        def _paint(self, index, size):
            if 120 <= index < 192:
                return super()._paint(index, size)
            noise = np.random.default_rng(index).integers(0, 256, (*size, 3), np.uint8)
            return av.VideoFrame.from_ndarray(noise)

    path = NoisyAtBothEnds("a.mpg", steady(288)).write(tmp_path)
    assert seconds(path) == [index / 25 for index in range(288)]
    got = np.array([*sample_steadily(path, None, None, step_seconds=0.4, size=48)])
    assert read_indices(got[12:19]) == list(range(125, 190, 10))
