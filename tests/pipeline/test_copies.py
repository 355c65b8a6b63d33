"""Which clips the audit takes for copies, and what it advises about them."""

import shutil

import av
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.ndimage import gaussian_filter, shift

from clipmill.media.sampling import sample
from clipmill.media.thumbnails import shrink
from clipmill.tasks.audit.copies import find_copies
from clipmill.tasks.audit.sketch import SIDE, Sketch, whitened_motion_cosine
from clipmill.tasks.audit.vectors import unit
from support.project import Project, tiny_backbone
from support.servers import serve
from support.videos import write_mp4

SIZE, LENGTH = 112, 16
RECIPES = [{"crf": 30}, {"side": 56}, {"gain": 0.8}, {"codec": "mpeg4"}]


def texture(seed, blur=3):
    noise = gaussian_filter(
        np.random.default_rng(seed).normal(size=(SIZE, SIZE, 3)), (blur, blur, 0)
    )
    return 120 + 30 * noise / noise.std()


GROUND, FACE = texture(0), texture(1, blur=2)


def speaker(seed):
    """A face that sways by a pixel and moves its mouth, in the same place in every clip."""
    chance = np.random.default_rng(seed)
    for offset in np.cumsum(chance.normal(0, 0.15, (LENGTH, 2)), axis=0) + chance.normal(0, 0.4, 2):
        frame = GROUND.copy()
        frame[24:88, 32:80] = shift(FACE, (*offset, 0), order=1)[24:88, 32:80]
        frame[70 : 70 + chance.integers(1, 9), 50:62] -= 50
        yield frame


def walker(seed):
    """A small figure that crosses the same yard on a path of its own."""
    start, end = np.random.default_rng(seed).integers(0, SIZE - 8, (2, 2))
    for y, x in np.linspace(start, end, LENGTH, dtype=int):
        frame = GROUND.copy()
        frame[y : y + 8, x : x + 4] = 20
        yield frame


def belt(seed):
    """The same parcel on the same path, whose sticker alone differs."""
    for x in range(0, 4 * LENGTH, 4):
        frame = GROUND.copy()
        frame[30:86, x : x + 40] = 200
        y, across = 32 + 10 * (seed % 5), x + 2 + 9 * (seed // 5)
        frame[y : y + 8, across : across + 8] = (200, 40, 40)
        yield frame


def elsewhere(seed):
    return (np.roll(texture(seed + 100), 2 * number, axis=1) for number in range(LENGTH))


def photograph(seed):
    return Image.fromarray(texture(seed).clip(0, 255).astype(np.uint8))


def film(path, frames):
    return write_mp4(path, np.clip(list(frames), 0, 255).astype(np.uint8), fps=8)


def reencode(source, target, crf=23, side=SIZE, gain=1.0, codec="libx264"):
    with av.open(source) as before, av.open(target, "w") as after:
        options = {"crf": str(crf)} if codec == "libx264" else {"qmax": "5"}
        stream = after.add_stream(codec, 8, options, width=side, height=side, thread_count=1)
        for frame in before.decode():
            pixels = (gain * frame.to_ndarray(format="rgb24")).astype(np.uint8)
            after.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        after.mux(stream.encode())
    return target


def search(paths, count):
    """Return the groups of more than one clip, and the pairs that are only alike."""
    frames = [sample(path, None, None, count=count, size=SIZE).pixels for path in paths]
    pixels = np.array([shrink(clip, SIDE) for clip in frames])
    # These features take every clip for the same, as a backbone does under a fixed camera.
    features = unit(np.ones((len(paths), 4)))
    groups, pairs = find_copies(pixels, list(map(str, paths)), np.zeros(len(paths), bool), features)
    members = pd.Series(range(len(paths))).groupby(groups).agg(list)
    return sorted(rows for rows in members if len(rows) > 1), pairs


@pytest.fixture(scope="module", params=[speaker, walker, belt])
def camera(request, tmp_path_factory):
    """Twenty distinct clips from one fixed camera, and then copies of the first four."""
    folder = tmp_path_factory.mktemp("camera")
    paths = [film(folder / f"{seed}.mp4", request.param(seed)) for seed in range(20)]
    return paths + [reencode(paths[i], folder / f"c{i}.mp4", **r) for i, r in enumerate(RECIPES)]


@pytest.mark.parametrize("count", [4, 15])
def test_only_true_copies_are_found_under_a_fixed_camera(camera, count):
    groups, pairs = search(camera, count)
    assert groups == [[0, 20], [1, 21], [2, 22], [3, 23]]
    assert pairs.empty


def test_a_few_clips_of_one_camera_among_others_are_distinct(camera, tmp_path):
    others = [film(tmp_path / f"{seed}.mp4", elsewhere(seed)) for seed in range(4)]
    assert search([camera[2], camera[5], camera[22], *others], 15)[0] == [[0, 2]]


def test_many_copies_of_one_clip_form_one_group(camera, tmp_path):
    copies = [reencode(camera[0], tmp_path / f"{crf}.mp4", crf) for crf in range(18, 28, 2)]
    assert search([*camera[:20], *copies], 15)[0] == [[0, *range(20, 25)]]


@pytest.mark.parametrize("width", [32, SIZE])
def test_the_same_shape_in_another_colour_is_no_copy(tmp_path, width):
    paths = []
    for number, colour in enumerate([(200, 30, 30), (30, 30, 200), (30, 140, 140), (230,) * 3]):
        frames = np.zeros((LENGTH, SIZE, SIZE, 3))
        for step, frame in enumerate(frames):
            frame[:width, :width] = colour
            frame[:] = np.roll(frame, 4 * step, axis=1)
        paths.append(film(tmp_path / f"{number}.mp4", frames))
    assert search(paths, 4)[0] == []


def test_a_clip_with_a_single_change_has_its_own_fine_motion():
    cut = Sketch(shrink(np.array([photograph(seed) for seed in (0, 0, 1, 1)]), SIDE))
    assert whitened_motion_cosine(cut, cut) == pytest.approx(1, abs=1e-3)


def test_a_smaller_copy_of_a_photograph_is_found(tmp_path):
    paths = [tmp_path / f"{seed}.png" for seed in range(3)]
    for seed, path in enumerate(paths):
        photograph(seed).save(path)
    with Image.open(paths[1]) as image:
        image.resize((84, 84)).save(tmp_path / "copy.jpg", quality=90)
    assert search([*paths, tmp_path / "copy.jpg"], 4)[0] == [[1, 3]]


@pytest.fixture(scope="module")
def audited(tmp_path_factory):
    """Groups of copies of several kinds, and photographs by path and by link."""
    project, rows = Project(tmp_path_factory.mktemp("groups")), []
    project.video("any").parent.mkdir(parents=True)

    def add(clip_id, split="train", label="cat"):
        rows.append((clip_id, f"videos/{clip_id}.mp4", label, split))
        return project.video(clip_id)

    film(add("triple"), elsewhere(0))
    reencode(project.video("triple"), add("triple-test", "test"), crf=28)
    reencode(project.video("triple"), add("triple-validate", "validate"), side=56)
    film(add("disputed"), elsewhere(1))
    shutil.copy(project.video("disputed"), add("disputed-same"))
    reencode(project.video("disputed"), add("disputed-dog", label="dog"))
    film(add("unlabelled", label=None), elsewhere(2))
    shutil.copy(project.video("unlabelled"), add("labelled"))
    shutil.copy(film(add("frozen"), [texture(7)] * LENGTH), add("frozen-test", "test"))
    shutil.copy(film(add("stuck"), [texture(8)] * LENGTH), add("stuck-dog", label="dog"))
    shutil.copy(film(add("black"), [0 * GROUND] * LENGTH), add("black-same"))
    film(add("dark", label="dog"), [0 * GROUND] * 4)
    film(add("one-frame"), [texture(9)])
    for seed, name in enumerate(["photo", "linked.png", "view"], 10):
        photograph(seed).save(project.data / name, "PNG")
    rows.append(("photo", "photo", "cat", "train"))
    clips = pd.DataFrame(rows, columns=["clip_id", "path", "label", "split"])
    backbone = tiny_backbone(project.data / "weights.safetensors")
    project.configure(backbone | {"data.captions": None, "frames.count": 4})
    with serve(project.data) as server:
        names = ["linked.png", "view"]
        links = {"clip_id": names, "url": map(server.url, names), "label": "cat", "split": "train"}
        project.write("clips", pd.concat([clips, pd.DataFrame(links)]))
        project.run("audit")
    return project


def duplicates(project, kept):
    found = project.open().table("audit")
    return found[found["reason"].str.startswith(f"the same pictures as {kept} ")]


def test_three_copies_give_one_group_whose_test_clip_survives(audited):
    found = duplicates(audited, "triple-test")
    assert sorted(found["target"]) == ["triple", "triple-validate"]
    assert found["reason"].str.contains("a group of 3 copies").all()


def test_copies_with_different_labels_lead_the_findings_and_name_the_labels(audited):
    found = duplicates(audited, "disputed")
    assert sorted(found["clip_id"]) == ["disputed-dog", "disputed-same"]
    assert found["reason"].str.endswith("conflict: disputed is cat, disputed-dog is dog").all()
    assert found.index.max() < duplicates(audited, "triple-test").index.min()


def test_the_suggestions_leave_every_group_a_member_and_settle_no_conflict(audited):
    suggested = pd.read_csv(audited.workspace / "suggestions.csv").query("action == 'drop'")
    copies = {"black-same", "frozen", "triple", "triple-validate", "unlabelled"}
    assert set(suggested["target"]) == copies | {"dark", "one-frame"}


def test_a_still_image_is_not_frozen_whatever_its_name(audited):
    frozen = audited.open().table("audit").query("kind == 'frozen'")
    assert set(frozen["clip_id"]) == {"frozen", "frozen-test", "one-frame", "stuck", "stuck-dog"}
    assert {"photo", "linked.png", "view"} <= set(audited.open().table("frames")["clip_id"])
