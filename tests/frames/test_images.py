import numpy as np
import pytest
from PIL import ExifTags, Image

from clipmill.media.sampling import sample
from support.videos import cells, read_indices

PICTURE = Image.fromarray(cells(77)).resize((96, 144), Image.Resampling.NEAREST)


def pixels(path):
    return sample(path, None, None, count=3, size=48).pixels


@pytest.mark.parametrize(
    ("name", "mode"),
    [("a.jpg", "RGB"), ("a.jpg", "CMYK"), ("a.png", "RGBA"), ("a.bmp", "RGB"), ("a.webp", "RGB")],
)
def test_an_image_is_repeated(tmp_path, name, mode):
    PICTURE.convert(mode).save(tmp_path / name, quality=98)
    got = sample(tmp_path / name, 5, 9, count=3, size=48)
    assert read_indices(got.pixels) == [77, 77, 77]
    assert got.seconds.tolist() == [0, 0, 0]


@pytest.mark.parametrize(
    ("orientation", "stored"),
    [(2, Image.Transpose.FLIP_LEFT_RIGHT), (6, Image.Transpose.ROTATE_90)],
)
def test_exif_orientation_is_applied(tmp_path, orientation, stored):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    PICTURE.transpose(stored).save(tmp_path / "a.jpg", exif=exif, quality=98)
    assert read_indices(pixels(tmp_path / "a.jpg")) == [77, 77, 77]


@pytest.mark.parametrize(
    ("mode", "colour", "expected"),
    [
        ("L", 90, [90, 90, 90]),
        ("I;16", 90 * 257, [90, 90, 90]),
        ("RGBA", (10, 20, 30, 0), [255, 255, 255]),
        ("LA", (0, 51), [204, 204, 204]),
    ],
)
def test_grey_and_transparent_images_become_rgb_on_white(tmp_path, mode, colour, expected):
    Image.new(mode, (20, 10), colour).save(tmp_path / "a.png")
    assert np.unique(pixels(tmp_path / "a.png").reshape(-1, 3), axis=0).tolist() == [expected]


def test_an_animated_png_is_a_video(tmp_path):
    first, *rest = (Image.fromarray(cells(i)).resize((96, 96), 0) for i in range(3))
    first.save(tmp_path / "a.png", save_all=True, append_images=rest, duration=100)
    assert read_indices(pixels(tmp_path / "a.png")) == [0, 1, 2]
