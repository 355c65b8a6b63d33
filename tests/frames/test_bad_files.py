"""A file that cannot be sampled is refused with its true cause."""

import os
import re
import struct
import subprocess
import sys
import zlib
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image

from clipmill.media import limits
from clipmill.media.errors import ClipError
from clipmill.media.sampling import sample
from support.servers import serve
from support.videos import Numbered, read_indices, silence, steady


def refusal(path, start=None, end=None):
    with pytest.raises(ClipError) as caught:
        sample(path, start, end, count=5, size=48)
    assert str(path.parent) not in caught.value.reason
    return caught.value


def keep_share(path, share):
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    return path


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"<!DOCTYPE html><h1>404</h1>", "web page"),
        (b"version https://git-lfs\noid sha256:0", "Git LFS"),
        (b"some notes\n" * 99, "not a video"),
        (b"\0\0\0\x18ftypheic" + bytes(99), "HEIF"),
    ],
)
def test_a_file_that_is_no_video(tmp_path, content, cause):
    (tmp_path / "a.mp4").write_bytes(content)
    error = refusal(tmp_path / "a.mp4")
    assert cause in error.reason and error.permanent


def test_sound_only(tmp_path):
    with av.open(tmp_path / "a.mp4", "w") as out:
        out.mux(silence(out, 0, 1))
    assert refusal(tmp_path / "a.mp4").reason == "the file has no video stream, only sound"


@pytest.mark.parametrize(
    "video",
    [
        Numbered("a.mp4"),
        Numbered("faststart.mp4", muxer={"movflags": "faststart"}),
        Numbered("a.mkv"),
        Numbered("a.avi", codec="mpeg4"),
    ],
    ids=lambda video: video.name,
)
def test_a_cut_off_video(tmp_path, video):
    assert "cut off" in refusal(keep_share(video.write(tmp_path), 2 / 3)).reason


def test_a_window_in_the_intact_part_of_a_cut_off_video_is_sampled(tmp_path):
    video = Numbered("a.mp4", steady(200), muxer={"movflags": "faststart"})
    got = sample(keep_share(video.write(tmp_path), 2 / 3), 0, 1, count=5, size=48)
    assert read_indices(got.pixels) == video.on_screen(0, 1, 5)


GIF = Numbered("a.gif", codec="gif", pix_fmt="pal8")


@pytest.mark.parametrize(
    "video", [Numbered("a.flv"), Numbered("b.flv", codec="flv"), GIF], ids=lambda video: video.name
)
def test_a_file_with_no_index_that_shows_its_cut(tmp_path, video):
    path = keep_share(video.write(tmp_path), 0.35)
    assert "the file is cut off" in refusal(path).reason
    assert "the file is cut off" in refusal(path, 3, 4).reason
    assert sample(path, 0, 0.4, count=2, size=48).seconds.tolist() == [0.08, 0.28]


def test_an_flv_file_that_ends_between_two_tags(tmp_path):
    path = Numbered("a.flv").write(tmp_path)
    with av.open(path) as container:
        position = list(container.demux())[24].pos
    path.write_bytes(path.read_bytes()[:position])
    assert "the file is cut off" in refusal(path).reason


def test_a_cut_off_transport_stream_is_known_by_its_window(tmp_path):
    path = keep_share(Numbered("a.ts").write(tmp_path), 0.3)
    assert "most of the clip is missing" in refusal(path, 0, 4).reason


@pytest.mark.parametrize(
    ("video", "share"),
    [
        (Numbered("nearly_whole.flv"), 0.9),
        (Numbered("live.flv", muxer={"flvflags": "no_duration_filesize"}), 0.4),
        (Numbered("long_sound.flv", codec="flv", options={"qmax": "2"}, audio=(0, 12)), 1),
        (Numbered("live.ts"), 0.4),
        (GIF, 0.99999),  # which lacks only its closing byte
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_a_file_that_is_not_known_to_lack_most_of_itself_is_sampled(tmp_path, video, share):
    got = sample(keep_share(video.write(tmp_path), share), None, None, count=3, size=48)
    assert read_indices(got.pixels) == [round(25 * time) for time in got.seconds]


def test_a_window_may_overshoot_by_half_its_length_or_by_a_second(tmp_path):
    video = Numbered("a.mp4")
    path = video.write(tmp_path)
    for window in [(0, 7.9), (3.8, 5)]:
        got = sample(path, *window, count=5, size=48)
        assert read_indices(got.pixels) == video.on_screen(*window, 5)
    for window in [(0, 8.1), (3.9, 40)]:
        assert "most of the clip is missing" in refusal(path, *window).reason


def test_a_cut_off_image(tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)
    Image.fromarray(noise).save(tmp_path / "a.jpg")
    assert "cut off" in refusal(keep_share(tmp_path / "a.jpg", 2 / 3)).reason


def test_bad_windows(tmp_path):
    path = Numbered("a.mp4").write(tmp_path)
    assert "past the end of the video at 4 s" in refusal(path, 6, 9).reason
    for window in [(3, 2), (-1, 2), (float("nan"), 2), (0, float("nan"))]:
        assert "not a span of time" in refusal(path, *window).reason


def test_joined_files_whose_clock_starts_over(tmp_path):
    path = Numbered("a.ts").write(tmp_path)
    path.write_bytes(path.read_bytes() * 2)
    assert "start over" in refusal(path).reason


def test_a_vanished_file_is_temporary_and_a_pipe_is_not_opened(tmp_path):
    assert not refusal(tmp_path / "gone.mp4").permanent
    os.mkfifo(tmp_path / "pipe.mp4")
    assert "not a regular file" in refusal(tmp_path / "pipe.mp4").reason


@pytest.mark.parametrize("recognised", [True, False])
def test_a_playlist_opens_nothing_else(tmp_path, monkeypatch, recognised):
    if not recognised:
        monkeypatch.setattr("clipmill.media.diagnosis.known_non_video", lambda head: None)
    Numbered("a.ts").write(tmp_path)
    with serve(tmp_path) as server:
        hls = (
            f"#EXTM3U\n#EXT-X-TARGETDURATION:4\n#EXTINF:4,\n{server.url('a.ts')}\n#EXT-X-ENDLIST\n"
        )
        for name, text in [("a.m3u8", hls), ("b.mp4", "ffconcat version 1.0\nfile a.ts\n")]:
            (tmp_path / name).write_text(text)
            assert "not a video" in refusal(tmp_path / name).reason
        assert server.requests == []


def test_a_clip_over_the_length_limit(tmp_path):
    path = Numbered("a.mkv", steady(30, Fraction(1, 600))).write(tmp_path)
    assert "limit of 4 hours" in refusal(path).reason
    assert read_indices(sample(path, 600, 1800, count=2, size=48).pixels) == [1, 2]


def test_a_clip_over_the_time_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CPU_SECONDS", -1)
    assert "processor time" in refusal(Numbered("a.mp4").write(tmp_path)).reason


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the memory cap")
def test_huge_pictures_are_refused_under_a_memory_cap(tmp_path):
    Image.new("RGB", (1, 1)).save(tmp_path / "a.png")
    png = bytearray((tmp_path / "a.png").read_bytes())
    png[16:24] = struct.pack(">II", 60_000, 60_000)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    (tmp_path / "a.png").write_bytes(png)
    gif = Numbered("a.gif", steady(2), "gif", pix_fmt="pal8").write(tmp_path).read_bytes()
    (tmp_path / "a.gif").write_bytes(gif[:6] + struct.pack("<HH", 16_000, 16_000) + gif[10:])
    (tmp_path / "a.y4m").write_bytes(b"YUV4MPEG2 W16000 H16000 F25:1 C420\nFRAME\n" + bytes(99))
    script = """
import pathlib, resource
from clipmill.media.sampling import ClipError, sample
resource.setrlimit(resource.RLIMIT_DATA, (2**29, 2**29))
for path in pathlib.Path().iterdir():
    try:
        sample(path, None, None, count=15, size=224)
    except ClipError as error:
        print(path, error)
"""
    env = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    said = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=env, text=True)
    assert said.count("megapixels") == 3, said


def damaged_copies(path, positions):
    """Overwrite 12 of these bytes with random ones, in 40 different ways."""
    intact, random = np.frombuffer(path.read_bytes(), np.uint8), np.random.default_rng(0)
    for _ in range(40):
        damaged = intact.copy()
        damaged[random.choice(positions, 12)] = random.integers(0, 256, 12)
        path.write_bytes(damaged.tobytes())
        yield path


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts", "a.avi"])
def test_random_damage_raises_nothing_but_clip_errors(tmp_path, name):
    video = Numbered(name, steady(40))
    path = video.write(tmp_path)
    intact = sample(path, None, None, count=5, size=48)
    assert read_indices(intact.pixels) == video.on_screen(None, None, 5)
    right_pictures = 0
    for damaged in damaged_copies(path, range(path.stat().st_size)):
        try:
            got = sample(damaged, None, None, count=5, size=48)
        except ClipError as error:
            assert error.permanent
            # This wording means that an unexpected exception was caught, such as a TypeError.
            assert not re.match(r"the file is damaged \(\w+\)", error.reason)
        else:
            assert got.pixels.shape == intact.pixels.shape
            assert (np.diff(got.seconds) >= 0).all()
            right_pictures += (got.pixels == intact.pixels).all(axis=(1, 2, 3)).sum()
    assert right_pictures >= 5


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts", "a.avi"])
def test_random_damage_after_a_window_does_not_change_it(tmp_path, name):
    video = Numbered(name)
    path = video.write(tmp_path)
    with av.open(path) as container:
        packets = list(container.demux())
    for damaged in damaged_copies(path, range(packets[60].pos, packets[90].pos)):
        got = sample(damaged, 0, 0.8, count=5, size=48)
        assert read_indices(got.pixels) == video.on_screen(0, 0.8, 5)
