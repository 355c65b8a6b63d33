"""Palettes, false keyframes, misplaced timestamps and unusual colours."""

from contextlib import closing
from fractions import Fraction

import av
import numpy as np
import pytest
from av.video.reformatter import VideoReformatter

from clipmill.media.errors import ClipError
from clipmill.media.pictures import from_frame
from clipmill.media.sampling import sample
from clipmill.media.video import Video
from support.misread import BT2020, HLG, MISREAD, PQ, YCBCR_2020, CopiedFromAvi, FalselyKeyed
from support.videos import Numbered, paint, read_indices, steady

WINDOWS = [(None, None), (0, 0.3), (0.9, 0.97), (1.7, 2.5), (2.62, 2.79), (2.77, 3.4), (3.3, 4.4)]


@pytest.mark.parametrize("video", MISREAD, ids=lambda video: video.name)
def test_the_pictures_are_those_that_a_player_shows(written, video):
    path = written(video)
    for window in WINDOWS:
        got = sample(path, *window, count=15, size=48)
        assert read_indices(got.pixels) == video.on_screen(*window, 15)


def test_xvids_delay_does_not_make_the_pictures_late(tmp_path):
    path = CopiedFromAvi("a.mp4", packed=True, delay=2).write(tmp_path)
    assert read_indices(sample(path, 0, 0.2, count=5, size=48).pixels) == [0, 1, 2, 3, 4]
    assert read_indices(sample(path, 3.92, None, count=4, size=48).pixels) == [98, 99, 99, 99]


def test_a_file_that_opens_with_a_false_keyframe_shows_its_first_whole_picture(tmp_path):
    class MissingItsStart(FalselyKeyed):
        def _encode(self, *args):
            return list(super()._encode(*args))[20:]

    path = MissingItsStart("a.mov", codec="msmpeg4", options={"g": "24", "qmax": "2"}).write(
        tmp_path
    )
    assert read_indices(sample(path, 0, 0.24, count=6, size=48).pixels) == [24] * 5 + [25]


def test_a_long_first_picture_is_not_taken_for_a_false_keyframe(tmp_path):
    class Slow(Numbered):
        def _tick(self):
            return Fraction(1, 25)

    path = Slow("a.avi", [Fraction(4), *steady(50)], "mpeg4", {"bf": "0"}).write(tmp_path)
    assert read_indices(sample(path, 0, 6, count=3, size=48).pixels) == [0, 0, 26]


def test_a_program_stream_whose_timestamps_thin_out_after_the_start(tmp_path):
    class NoisyAtFirst(Numbered):
        def _paint(self, index, size):
            noise = np.random.default_rng(index).integers(0, 256, (*size, 3), np.uint8)
            return av.VideoFrame.from_ndarray(noise) if index < 48 else super()._paint(index, size)

    path = NoisyAtFirst("a.mpg").write(tmp_path)
    with path.open("rb") as file, closing(Video(file)) as video:
        assert video.has_pts
    assert read_indices(sample(path, 2, 4, count=5, size=48).pixels) == [55, 65, 75, 85, 95]


def grey(signal, transfer, matrix=YCBCR_2020):
    layers = [np.full((6, 6), level) for level in (16 + 219 * signal, 128, 128)]
    frame = paint(layers, (48, 48), "yuv420p10le")
    frame.colorspace, frame.color_primaries, frame.color_trc = matrix, BT2020, transfer
    [level] = np.unique(from_frame(frame, 32, VideoReformatter()))
    return level


@pytest.mark.parametrize(("transfer", "white"), [(HLG, 0.75), (PQ, 0.58)])
def test_hdr_white_is_white_and_highlights_stay_above_it(transfer, white):
    """The signal levels of reference white and of an 18% grey card are those of BT.2408."""
    assert grey(0, transfer) == 0
    assert grey(0.38, transfer) == pytest.approx(108, abs=2)
    assert grey(white, transfer) == pytest.approx(241, abs=1)
    assert grey(white, transfer) < grey(white + 0.05, transfer) < grey(1, transfer) <= 255


def test_an_unknown_colour_matrix_is_named():
    with pytest.raises(ClipError, match="colour matrix"):
        grey(0.5, PQ, matrix=15)
