"""Shots of generated films, in which a camera moves over random landscapes."""

from fractions import Fraction
from itertools import pairwise

import av
import numpy as np
import pytest
from PIL import Image

from clipmill.media.errors import ClipError
from clipmill.media.shots import find_shots
from support.videos import write_mp4

WIDTH, HEIGHT = 96, 64


def shot(seed, count, speed=0.5):
    """The camera pans by `speed` pixels a picture."""
    rng = np.random.default_rng(seed)
    width = WIDTH + int(count * speed) + 1
    scene = np.zeros((HEIGHT, width, 3)) + rng.uniform(70, 170, 3)
    for cell, strength in ((32, 0.5), (8, 0.4)):
        cells = rng.integers(0, 256, (HEIGHT // cell, width // cell), np.uint8)
        layer = Image.fromarray(cells).resize((width, HEIGHT), Image.Resampling.BICUBIC)
        scene += strength * (np.asarray(layer)[..., None] - 128.0)
    return np.stack([scene[:, int(i * speed) :][:, :WIDTH] for i in range(count)])


def ramp(count):
    return np.linspace(0, 1, count + 2)[1:-1, None, None, None]


def dissolve(old, new, count):
    blend = old[-count:] * (1 - ramp(count)) + new[:count] * ramp(count)
    return np.concatenate([old[:-count], blend, new[count:]])


def fade(old, new, count, level=0, hold=2):
    blank = np.full((count + hold, HEIGHT, WIDTH, 3), level)
    return dissolve(dissolve(old, np.concatenate([blank, blank[:count]]), count), new, count)


def write(folder, film, fps=25):
    return write_mp4(folder / "film.mp4", film.clip(0, 255).astype(np.uint8), fps)


def boundaries(folder, film, fps=25):
    """The first picture of each shot but the first."""
    return [round(start * fps) for start, _ in find_shots(write(folder, film, fps), None, None)[1:]]


def letterboxed(film):
    return np.pad(film, ((0, 0), (20, 20), (0, 0), (0, 0)))


LOOKS = {
    "plain": lambda film: film,
    "dark": lambda film: film * 0.2,
    "grey": lambda film: film.mean(axis=3, keepdims=True).repeat(3, axis=3),
    "letterboxed": letterboxed,
}


@pytest.mark.parametrize(
    ("look", "fps"),
    [*((look, 25) for look in LOOKS), ("plain", 3), ("plain", 10), ("plain", 60)],
)
def test_each_transition_gives_one_boundary(tmp_path, look, fps):
    first, second, third, fourth = (shot(seed, 3 * fps, 12 / fps) for seed in range(4))
    film = np.concatenate([first, fade(dissolve(second, third, fps), fourth, fps, level=0)])
    cut, dissolved, faded = boundaries(tmp_path, LOOKS[look](film), fps)
    assert cut == 3 * fps
    assert 5 * fps <= dissolved <= 6 * fps
    assert abs(faded - (8 * fps + 1)) <= max(1, fps // 8)


@pytest.mark.parametrize("count", [1, 2, 5, 12, 40, 90])
def test_dissolves_of_any_length(tmp_path, count):
    film = dissolve(shot(count, 40 + count, 0.2), shot(count + 100, 40 + count, 0.2), count)
    [boundary] = boundaries(tmp_path, film)
    assert 40 <= boundary <= 40 + count


@pytest.mark.parametrize("level", [0, 255])
def test_a_fade_under_a_logo(tmp_path, level):
    film = fade(shot(1, 50), shot(2, 50), 12, level, hold=20)
    film[:, 3:9, -14:-4] = 255 - level
    assert boundaries(tmp_path, film) == [pytest.approx(60, abs=2)]


def test_a_long_blank_is_a_shot_and_a_fade_at_either_end_is_not(tmp_path):
    film = fade(shot(1, 50), shot(2, 50), 10, hold=100)
    film[:10] *= ramp(10) ** 2
    film[-10:] *= ramp(10)[::-1] ** 2
    assert boundaries(tmp_path, film) == pytest.approx([50, 150], abs=2)


def test_cuts_in_fast_motion_and_with_repeated_pictures(tmp_path):
    film = np.concatenate([shot(seed, 15, speed=9) for seed in range(3)])
    assert boundaries(tmp_path, film) == [15, 30]
    assert boundaries(tmp_path, film.repeat(3, axis=0)) == [45, 90]


@pytest.mark.parametrize(
    ("where", "gain", "offset"),
    [
        pytest.param(np.s_[30], 1.8, 40, id="flash"),
        pytest.param(np.s_[30:34], 0, 255, id="white-out"),
        pytest.param(np.s_[20:40:4], 1.6, 30, id="many flashes"),
        pytest.param(np.s_[30], 0, 0, id="dropped picture"),
        pytest.param(np.s_[30:], 0.5, 0, id="light switched off"),
        pytest.param(np.s_[30:, 48:60, 6:-6], 0, (200, 20, 20), id="caption"),
    ],
)
def test_a_disturbance_is_no_boundary(tmp_path, where, gain, offset):
    film = shot(5, 60)
    film[where] = film[where] * gain + offset
    assert boundaries(tmp_path, film) == []


def test_a_whip_pan_and_a_passer_by_are_no_boundaries(tmp_path):
    positions = 100 + 99 * np.tanh(np.linspace(-6, 6, 80))
    assert boundaries(tmp_path, shot(6, 200, speed=1)[positions.astype(int)]) == []
    film = shot(7, 60)
    for index, right in enumerate(range(0, WIDTH + 60, 12)):
        film[20 + index, :, max(right - 60, 0) : right] = 30
    assert boundaries(tmp_path, film) == []


def test_shots_tile_the_window(tmp_path):
    path = write(tmp_path, np.concatenate([shot(seed, 25) for seed in range(4)]))
    assert find_shots(path, None, None) == [(0, 1), (1, 2), (2, 3), (3, 4)]
    assert find_shots(path, 0.5, 2.5) == [(0.5, 1), (1, 2), (2, 2.5)]
    assert find_shots(path, 2, 4.2) == [(2, 3), (3, 4)]
    assert find_shots(path, 1.01, 1.02) == [(1.01, 1.02)]


@pytest.mark.parametrize("delay", [0, 5, 11])
def test_no_boundary_is_lost_or_doubled_where_reels_meet(tmp_path, delay):
    film, expected = shot(0, 12 + delay), []
    for seed in range(1, 25):
        expected.append(len(film) - 1.5 * (seed % 2))
        new = shot(seed, 16)
        film = dissolve(film, new, 3) if seed % 2 else np.concatenate([film, new])
    assert boundaries(tmp_path, film, fps=5) == pytest.approx(expected, abs=1.5)


def test_a_slide_show_with_one_picture_for_each_slide(tmp_path):
    seconds, path = [0, 2, 5, 75, 200, 203], tmp_path / "slides.mkv"
    with av.open(path, "w") as container:
        stream = container.add_stream("ffv1", 1, width=WIDTH, height=HEIGHT)
        for second in seconds:
            pixels = shot(second, 1)[0].clip(0, 255).astype(np.uint8)
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
            frame.pts, frame.time_base = second, Fraction(1)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    assert find_shots(path, None, None)[:-1] == list(pairwise(seconds))


def test_a_blank_film_is_one_shot(tmp_path):
    assert boundaries(tmp_path, np.zeros((80, HEIGHT, WIDTH, 3))) == []


def test_a_flickering_night_is_one_shot(tmp_path):
    gains = np.random.default_rng(0).uniform(0.018, 0.036, (40, 1, 1, 1)).repeat(5, axis=0)
    assert boundaries(tmp_path, 20 + shot(8, 200, speed=0) * gains) == []


def test_cuts_between_plain_colours(tmp_path):
    colours = np.array([(200, 30, 30), (30, 30, 200), (0, 0, 0)]).repeat(15, axis=0)
    assert boundaries(tmp_path, np.tile(colours[:, None, None], (HEIGHT, WIDTH, 1))) == [15, 30]


def test_a_still_image_is_refused(tmp_path):
    Image.new("RGB", (8, 8)).save(tmp_path / "still.png")
    with pytest.raises(ClipError, match="has no shots"):
        find_shots(tmp_path / "still.png", None, None)
