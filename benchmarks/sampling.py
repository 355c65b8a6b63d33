"""Processor time for 15 frames at 224x224, beside torchcodec and decord2, each on one thread.

torchcodec needs FFmpeg's shared libraries. Each peer is timed in each of its ways to resize, and
its best counts.
"""

import time
from fractions import Fraction
from functools import partial
from pathlib import Path

import av
import numpy as np
import torch
from timing import seconds, videos
from torch.nn import functional

from clipmill.media.sampling import sample

COUNT, SIZE, SHORT_CLIPS, FPS = 15, 224, 40, 30
MADE = {"720p, 2 min": (1280, 720, 120, 250), "1080p, 30 s": (1920, 1080, 30, 60)}


def ours(path: Path):
    return sample(path, None, None, count=COUNT, size=SIZE).pixels


def resized(frames: torch.Tensor) -> torch.Tensor:
    return functional.interpolate(frames, (SIZE, SIZE), mode="bilinear", antialias=True)


def torchcodec(path: Path, *, inside: bool):
    from torchcodec.decoders import VideoDecoder
    from torchcodec.transforms import Resize

    transforms = [Resize((SIZE, SIZE))] if inside else None
    decoder = VideoDecoder(
        path, seek_mode="approximate", num_ffmpeg_threads=1, transforms=transforms
    )
    frames = decoder.get_frames_at(positions(len(decoder))).data
    return frames if inside else resized(frames)


def decord2(path: Path, *, inside: bool):
    from decord import VideoReader

    size = {"width": SIZE, "height": SIZE} if inside else {}
    reader = VideoReader(str(path), num_threads=1, **size)
    frames = reader.get_batch(positions(len(reader))).asnumpy()
    return frames if inside else resized(torch.from_numpy(frames).permute(0, 3, 1, 2))


def positions(frames: int) -> list[int]:
    return ((np.arange(COUNT) + 0.5) * frames / COUNT).astype(int).tolist()


def enlarge(
    sources: list[Path], path: Path, width: int, height: int, length: int, gop: int
) -> Path:
    """Join the clips into one long, large H.264 file with B-frames."""

    def pictures():
        while True:
            for source in sources:
                with av.open(source) as container:
                    yield from container.decode(video=0)

    with av.open(path, "w") as container:
        options = {"preset": "superfast", "g": str(gop)}
        stream = container.add_stream("libx264", FPS, options, width=width, height=height)
        for number, picture in zip(range(length * FPS), pictures(), strict=False):
            frame = picture.reformat(width, height, "yuv420p", interpolation="FAST_BILINEAR")
            frame.pts, frame.time_base, frame.pict_type = number, Fraction(1, FPS), 0
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def compare(title: str, paths: list[Path]) -> None:
    ways = {("clipmill", True): ours} | {
        (peer.__name__, inside): partial(peer, inside=inside)
        for peer in (torchcodec, decord2)
        for inside in (True, False)
    }
    taken = dict.fromkeys(ways, 0.0)
    for path in paths:  # in turns, so that a drift in the machine's speed hits all alike
        for name, way in ways.items():
            taken[name] += seconds(partial(way, path), time.process_time, 2) / len(paths)
    best = {name: min(s for (n, _), s in taken.items() if n == name) for name, _ in ways}
    figures = ", ".join(f"{name} {1000 * value:.0f} ms" for name, value in best.items())
    ratio = min(best["torchcodec"], best["decord2"]) / best["clipmill"]
    print(f"{title}: {figures}; {ratio:.2f} times the faster peer", flush=True)


def main(options, scratch: Path) -> None:
    cores, paths = torch.get_num_threads(), videos(options.folder)[:SHORT_CLIPS]
    torch.set_num_threads(1)
    compare(f"{len(paths)} clips of the folder", paths)
    for title, shape in MADE.items():
        compare(title, [enlarge(paths, scratch / "long.mp4", *shape)])
    torch.set_num_threads(cores)
