"""Edit clips and photographs into films whose transitions are known."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import av
import numpy as np
from PIL import Image, ImageDraw

WIDTH, HEIGHT, BAR_HEIGHT = 320, 192, 24
TRANSITIONS = {"cut": 0.55, "dissolve": 0.3, "fade": 0.12, "wipe": 0.03}


@dataclass(frozen=True)
class Style:
    fps: int = 25
    repeats: int = 1
    """How many times each picture is shown."""
    brightness: float = 1
    grey: bool = False
    letterboxed: bool = False
    has_logo: bool = False


STYLES = {
    "logo": Style(has_logo=True),
    "letterboxed": Style(fps=30, letterboxed=True),
    "dark": Style(fps=24, brightness=0.25),
    "grey": Style(grey=True),
    "doubled": Style(fps=30, repeats=2),
    "60fps": Style(fps=60),
    "6fps": Style(fps=6),
}


def read_source(path: Path) -> tuple[list[Image.Image], float]:
    """Return the pictures and their rate. A clip may hold a cut, so it ends at its first jump."""
    with av.open(path) as container:
        rate = float(container.streams.video[0].average_rate)
        pictures = [frame.to_image() for frame in islice(container.decode(video=0), 150)]
    small = np.stack([picture.resize((16, 12), Image.Resampling.BOX) for picture in pictures])
    steps = np.abs(np.diff(small.astype(float), axis=0)).mean(axis=(1, 2, 3))
    for index, step in enumerate(steps):
        if step > 4 + 1.5 * np.median(steps[max(index - 3, 0) : index + 4]):
            return pictures[: index + 1], rate
    return pictures, rate


def film_shot(path: Path, count: int, fps: float, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Play a source back and forth, under a camera that may pan, zoom and shake."""
    pictures, rate = read_source(path)
    moves = rng.random() < (0.75 if len(pictures) == 1 else 0.25)
    views = rng.uniform([0, 0, 0.5 if moves else 0.7], 1, (2, 3))  # left, top, size
    progress = np.linspace(0, float(moves), count)
    if moves and rng.random() < 0.25:  # A whip pan, from one side to the other in half a second.
        views[:, 0], views[:, 2] = rng.permutation(2), 0.45
        progress = 0.5 + np.tanh((np.arange(count) - count / 2) / (0.15 * fps)) / 2
    shake = rng.normal(0, 0.15 / fps, (count, 3)).cumsum(axis=0) * (rng.random() < 0.25)
    first, last = rng.integers(len(pictures)), max(len(pictures) - 1, 1)
    for index in range(count):
        position = abs((first + int(index * rate / fps) + last) % (2 * last) - last)
        picture = pictures[min(position, len(pictures) - 1)]
        view = views[0] + progress[index] * (views[1] - views[0]) + shake[index] * (1, 1, 0)
        left, top = view[:2].clip(0, 1) * (1 - view[2])
        box = np.array([left, top, left + view[2], top + view[2]]).clip(0, 1) * (picture.size * 2)
        yield np.array(picture.resize((WIDTH, HEIGHT), Image.Resampling.BILINEAR, tuple(box)))


def disturb(shot: np.ndarray, fps: float, passer: np.ndarray, rng: np.random.Generator) -> None:
    """Add something that is no transition to the middle of about every second shot."""
    middle = len(shot) // 2
    match rng.integers(8):
        case 0:  # Camera flashes, which light one side more than the other.
            light = rng.uniform(1.3, 3) + np.linspace(-0.3, 0.3, WIDTH)[:, None]
            for at in middle + rng.integers(-len(shot) // 4, len(shot) // 4, rng.integers(1, 4)):
                lit = slice(at, at + rng.integers(1, 2 + fps // 12))
                shot[lit] = (shot[lit] * light + rng.uniform(0, 60)).clip(0, 255)
        case 1:  # A caption.
            banner = Image.new("RGB", (WIDTH - 40, 40), tuple(rng.integers(0, 160, 3).tolist()))
            ImageDraw.Draw(banner).text((8, 4), "The evening news", font_size=28)
            shot[middle:, -64:-24, 20:-20] = banner
        case 2:  # Something passes close to the lens.
            count = min(max(2, int(rng.uniform(0.3, 1) * fps)), middle)
            width = int(rng.uniform(0.3, 0.9) * WIDTH)
            for index, left in enumerate(np.linspace(-width, WIDTH, count).astype(int)):
                seen = np.arange(max(left, 0), min(left + width, WIDTH))
                shot[middle - count // 2 + index][:, seen] = passer[:, (seen - left) // 3] // 2
        case 3:  # The light changes.
            ramp = ((np.arange(len(shot)) - middle) / (rng.uniform(0.04, 0.8) * fps)).clip(0, 1)
            for picture, gain in zip(shot, rng.uniform(0.5, 1.6) ** ramp, strict=True):
                picture[:] = (picture * np.float32(gain)).clip(0, 255)


def join(kind: str, old: np.ndarray, new: np.ndarray, rng: np.random.Generator) -> Iterator:
    """Yield a transition's pictures, from as many pictures of each shot."""
    blank, hold = rng.choice([0, 255], p=[0.75, 0.25]), rng.uniform(1, 1.5)
    shares = np.linspace(0, 1, len(old) + 2)[1:-1].tolist()
    is_eased = rng.random() < 0.3
    gamma = 2 if rng.random() < 0.3 else 1  # Some editors mix light, and not the signal.
    for before, after, share in zip(old, new, shares, strict=True):
        before, after = before.astype(np.float32), after.astype(np.float32)
        if kind == "dissolve":
            mix = share**2 * (3 - 2 * share) if is_eased else share
            yield ((1 - mix) * before**gamma + mix * after**gamma) ** (1 / gamma)
        elif kind == "fade":
            visible = max(0, 1 - hold * (1 - abs(2 * share - 1)))
            yield blank + ((before if share < 0.5 else after) - blank) * visible
        else:
            yield np.where(np.arange(WIDTH)[:, None] < share * WIDTH, after, before)


def edit(
    sources: list[list[Path]], shots: int, fps: float, rng: np.random.Generator
) -> Iterator[tuple[str, list[np.ndarray]]]:
    """Yield each shot's and each transition's kind and pictures. Half the shots come from the
    same folder as the one before, so they look alike."""
    tail, kind = np.empty((0, HEIGHT, WIDTH, 3), np.uint8), ""
    folder, path = sources[0], None
    for number in range(shots):
        folder = folder if rng.random() < 0.3 else sources[rng.integers(len(sources))]
        path = rng.choice([other for other in folder if other != path])
        following = rng.choice(list(TRANSITIONS), p=list(TRANSITIONS.values()))
        seconds = np.exp(rng.uniform(np.log(0.15 if following == "dissolve" else 0.4), np.log(2)))
        overlap = 0 if following == "cut" or number == shots - 1 else max(1, round(seconds * fps))
        count = max(4, round(rng.uniform(0.6, 3.5) * fps))
        shot = np.stack(list(film_shot(path, len(tail) + count + overlap, fps, rng)))
        head, body, rest = np.split(shot, [len(tail), len(tail) + count])
        if count > 1.2 * fps:
            disturb(body, fps, body[0, ::-1].copy(), rng)
        if kind:
            yield kind, list(join(kind, tail, head, rng))
        yield "shot", list(body)
        tail, kind = rest, str(following)


def make_film(path: Path, sources: list[list[Path]], style: Style, shots: int, seed: int) -> Path:
    """Write the film, and beside it a JSON list of each transition's first frame, last and kind."""
    rng, transitions, written = np.random.default_rng(seed), [], 0
    with av.open(path, "w") as container:
        options = {"preset": "veryfast", "crf": "25", "threads": "1"}
        stream = container.add_stream("libx264", style.fps, options, width=WIDTH, height=HEIGHT)
        for kind, pictures in edit(sources, shots, style.fps / style.repeats, rng):
            if kind != "shot":
                transitions.append([written, written + len(pictures) * style.repeats, kind])
            for picture in pictures:
                pixels = (picture * np.float32(style.brightness)).astype(np.uint8)
                if style.grey:
                    pixels = np.array(Image.fromarray(pixels).convert("L").convert("RGB"))
                if style.letterboxed:
                    pixels[:BAR_HEIGHT] = pixels[-BAR_HEIGHT:] = 0
                if style.has_logo:
                    pixels[10:28, -44:-14] = 220
                for _ in range(style.repeats):
                    container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
                    written += 1
        container.mux(stream.encode())
    path.with_suffix(".json").write_text(json.dumps(transitions))
    return path


def half_of(folder: Path, half: int) -> list[Path]:
    """Return half 0 or 1 of a folder's files. Neighbours may look alike, so they stay together."""
    paths = sorted(path for path in folder.rglob("*") if path.suffix in (".mp4", ".jpg"))
    run = max(1, len(paths) // 12)
    return [path for index, path in enumerate(paths) if index // run % 2 == half]
