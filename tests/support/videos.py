"""Small videos for tests. A numbered picture shows its own index, so a sample can be read back."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import accumulate
from pathlib import Path
from statistics import mode
from typing import Any

import av
import numpy as np
from numpy.typing import NDArray

X264 = "keyint=24:scenecut=0:bframes=3:b-adapt=0:b-pyramid=normal"
_OPTIONS = {
    "libx264": {"crf": "20", "preset": "veryfast", "x264-params": X264},
    "libx265": {
        "preset": "ultrafast",
        "x265-params": "keyint=24:scenecut=0:bframes=4:b-adapt=0:pools=none:log-level=error",
    },
    "libvpx": {"crf": "10", "b": "300k", "qmax": "20", "g": "40"},
    "libvpx-vp9": {"crf": "24", "b": "0", "cpu-used": "5", "g": "40"},
    "libsvtav1": {"crf": "24", "preset": "10", "g": "40", "svtav1-params": "lp=1"},
    "mpeg4": {"bf": "2", "g": "24", "qmax": "3"},
    "mpeg2video": {"bf": "2", "g": "24", "qmax": "3"},
}
_MATRICES = {601: (0.299, 0.114, 6), 709: (0.2126, 0.0722, 1)}  # Kr, Kb, FFmpeg's tag
_GRID = 6
_PATCHES = [(215, 40, 40), (40, 215, 40), (40, 40, 215), (215, 40, 215), (32,) * 3, (224,) * 3]


def write_mp4(path: Path, frames: Iterable[NDArray[np.uint8]], fps: int = 25) -> Path:
    """Write RGB frames [height, width, 3], with even sides, as H.264."""
    with av.open(path, "w", container_options={"fflags": "+bitexact"}) as out:
        stream: Any = out.add_stream("libx264", rate=fps, options=_OPTIONS["libx264"])
        stream.codec_context.thread_count = 1
        for index, pixels in enumerate(frames):
            if index == 0:
                stream.codec_context.height, stream.codec_context.width = pixels.shape[:2]
            out.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        out.mux(stream.encode(None))
    return path


def cells(index: int) -> NDArray[np.uint8]:
    """A picture's 6 x 6 cells: an orientation mark, the index's bits, their inverse, colours."""
    bits = (index >> np.arange(2 * _GRID) & 1).reshape(2, _GRID)
    blocks = np.vstack([(1, 1, 0, 0, 0, 0), bits, 1 - bits])[..., None].repeat(3, axis=2) * 255
    return np.vstack([blocks, [_PATCHES]]).astype(np.uint8)


def read_indices(pixels: NDArray[np.uint8]) -> list[int]:
    """The index of each picture, after checking that it is upright and in true colours."""
    centres = ((np.arange(_GRID) + 0.5) * pixels.shape[1] / _GRID).astype(int)
    indices = []
    for seen in pixels[:, centres][:, :, centres].astype(int):
        index = int((seen[1:3].mean(axis=2).ravel() > 127) @ (1 << np.arange(2 * _GRID)))
        error = np.abs(seen - cells(index))
        assert error[:-1].max() < 48, "the picture is turned or garbled"
        assert error[-1].max() <= 10, "the colours are off"
        indices.append(index)
    return indices


def steady(count: int, fps: int | Fraction = 25) -> list[Fraction]:
    return [1 / Fraction(fps)] * count


def millis(*holds: int) -> list[Fraction]:
    return [Fraction(hold, 1000) for hold in holds]


@dataclass(frozen=True)
class Numbered:
    """How to write a video whose picture i stays on screen for `holds[i]` seconds."""

    name: str
    holds: Sequence[Fraction] = tuple(steady(100))
    codec: str = "libx264"
    options: dict[str, str] = field(default_factory=dict)
    muxer: dict[str, str] = field(default_factory=dict)
    size: tuple[int, int] = (96, 96)
    later_size: tuple[int, int] | None = None
    pix_fmt: str = "yuv420p"
    matrix: int | None = None
    full_range: bool = False
    rotation: int = 0
    mirrored: bool = False
    first_second: int = 0
    audio: tuple[float, float] | None = None
    cover: bool = False
    cut_at: int = 0
    """The first picture shown, after a cut that keeps the ones before it for decoding."""

    def on_screen(self, start: float | None, end: float | None, count: int) -> list[int]:
        """The right sample, from the times given to the encoder."""
        *changes, length = accumulate(self.holds[self.cut_at :])
        first = Fraction(str(start or 0))
        span = min(length, Fraction(str(end or length))) - first
        times = [first + span * (2 * i + 1) / (2 * count) for i in range(count)]
        return [self.cut_at + bisect_right(changes, time) for time in times]

    def write(self, folder: Path) -> Path:
        path, count = folder / self.name, len(self.holds)
        split = count // 2 if self.later_size else count
        with av.open(path, "w", container_options=self.muxer) as out:
            stream: Any = out.add_stream(self.codec, rate=1 / mode(self.holds))
            if self.rotation or self.mirrored:
                stream.set_display_rotation(self.rotation, hflip=self.mirrored)
            packets = list(self._encode(stream.codec_context, range(split), self.size))
            if self.later_size:
                coder = av.CodecContext.create(self.codec, "w")
                packets += self._encode(coder, range(split, count), self.later_size)
            if self.cut_at:
                keys = [i for i, p in enumerate(packets) if p.is_keyframe and p.pts <= 0]
                packets = packets[keys[-1] :]
            for packet in packets:
                packet.stream = stream
            if self.audio:
                packets += silence(out, *self.audio)
            if self.cover:
                packets += _cover(out)
            out.mux(sorted(packets, key=lambda p: (p.dts or 0) * p.time_base))
        if self.cover:  # tags before tracks, which makes the cover stream 0
            data = path.read_bytes()
            moov = data.rindex(b"moov")
            trak, udta = data.index(b"trak", moov) - 4, data.index(b"udta", moov) - 4
            path.write_bytes(data[:trak] + data[udta:] + data[trak:udta])
        return path

    def _tick(self) -> Fraction:
        return self.holds[0] if len(set(self.holds)) == 1 else Fraction(1, 1000)

    def _encode(self, coder: Any, indices: range, size: tuple[int, int]) -> Iterator[Any]:
        tick = self._tick()
        begin = self.first_second - sum(self.holds[: self.cut_at])
        times = [round(time / tick) for time in accumulate(self.holds, initial=begin)]
        coder.width, coder.height = size
        coder.pix_fmt, coder.time_base, coder.thread_count = self.pix_fmt, tick, 1
        coder.framerate = 1 / mode(self.holds)
        coder.options = _OPTIONS.get(self.codec, {}) | self.options
        if self.matrix:
            tag = _MATRICES[self.matrix][2]
            coder.colorspace = coder.color_primaries = coder.color_trc = tag
        if self.matrix or self.full_range:
            coder.color_range = 2 if self.full_range else 1
        for index in [*indices, None]:
            frame = None
            if index is not None:
                frame = self._paint(index, size)
                frame.pts, frame.time_base = times[index], tick
            for packet in coder.encode(frame):
                packet.duration = round(self.holds[times.index(packet.pts)] / tick)
                yield packet

    def _paint(self, index: int, size: tuple[int, int]) -> av.VideoFrame:
        """Straight into the planes, so that no library converts the colours."""
        rgb = np.rot90(cells(index)[:, :: -1 if self.mirrored else 1], -self.rotation // 90)
        kr, kb, _ = _MATRICES[self.matrix or 601]
        r, g, b = rgb.transpose(2, 0, 1) / 255
        y = kr * r + (1 - kr - kb) * g + kb * b
        black, luma, chroma = (0, 255, 255) if self.full_range else (16, 219, 224)
        u, v = (b - y) / (2 - 2 * kb), (r - y) / (2 - 2 * kr)
        if self.pix_fmt != "pal8":
            return paint([black + luma * y, 128 + chroma * u, 128 + chroma * v], size, self.pix_fmt)
        colours, numbers = np.unique(rgb.reshape(-1, 3), axis=0, return_inverse=True)
        palette = np.full((256, 4), 255, np.uint8)
        palette[: len(colours), 2::-1] = colours
        frame = paint([numbers.reshape(_GRID, _GRID)], size, self.pix_fmt)
        frame.planes[1].update(palette.tobytes())
        return frame


def paint(layers: Sequence[Any], size: tuple[int, int], pix_fmt: str) -> av.VideoFrame:
    """A frame whose first planes are these 6 x 6 layers of 8-bit levels, enlarged."""
    frame = av.VideoFrame(*size, pix_fmt)
    scale = 1 << frame.format.components[0].bits - 8
    dtype = "<u2" if scale > 1 else "u1"
    for plane, layer in zip(frame.planes, layers, strict=False):
        stride = plane.line_size // np.dtype(dtype).itemsize
        rows = np.arange(plane.height) * _GRID // plane.height
        columns = np.minimum(np.arange(stride) * _GRID // plane.width, _GRID - 1)
        plane.update(np.rint(layer[rows][:, columns] * scale).astype(dtype).tobytes())
    return frame


def silence(out: Any, start: float, end: float) -> list[Any]:
    """Add an audio stream to a container and return its packets."""
    codec = "libopus" if out.format.name == "webm" else "aac"
    stream = out.add_stream(codec, rate=48000, layout="mono")
    samples = np.zeros((1, round((end - start) * 48000)), np.float32)
    frame = av.AudioFrame.from_ndarray(samples, "fltp", "mono")
    frame.sample_rate, frame.time_base, frame.pts = 48000, Fraction(1, 48000), round(start * 48000)
    return [*stream.encode(frame), *stream.encode(None)]


def _cover(out: Any) -> list[Any]:
    stream = out.add_stream("mjpeg", width=240, height=240, pix_fmt="yuvj420p")
    stream.disposition = av.stream.Disposition.attached_pic
    frame = av.VideoFrame.from_ndarray(np.zeros((240, 240, 3), np.uint8), "rgb24")
    return [*stream.encode(frame), *stream.encode(None)]


def write_long(path: Path, minutes: int, muxer: dict[str, str] | None = None) -> Path:
    """Repeat four seconds of noise at 10 pictures a second: about 1.5 MB a minute."""
    noise = np.random.default_rng(0).integers(0, 256, (40, 64, 80, 3), np.uint8)
    part = write_mp4(path.with_name("part.mp4"), noise, fps=10)
    with av.open(path, "w", container_options=muxer or {}) as out:
        for repeat in range(minutes * 15):
            with av.open(part) as source:
                if not repeat:
                    stream = out.add_stream_from_template(source.streams.video[0], opaque=True)
                for packet in source.demux():
                    if packet.size:
                        shift = int(4 * repeat / packet.time_base)
                        packet.pts, packet.dts = packet.pts + shift, packet.dts + shift
                        packet.stream = stream
                        out.mux(packet)
    part.unlink()
    return path


_OPEN_GOP = {"x264-params": X264 + ":open-gop=1"}
_UNEVEN = millis(*[40] * 9, 1730, *[40] * 21, 910, *[40] * 12, 1370)
AWKWARD = [
    Numbered("Café, prise 2.mp4", steady(141, Fraction(30000, 1001))),
    Numbered("hevc_10bit.mp4", codec="libx265", pix_fmt="yuv420p10le"),
    Numbered("vp9_odd_size.webm", codec="libvpx-vp9", size=(101, 97), matrix=709),
    Numbered("av1.mp4", codec="libsvtav1"),
    Numbered("mpeg4_b_frames.avi", codec="mpeg4"),
    Numbered("h264_b_frames.avi"),
    Numbered("mpeg2.mpg", codec="mpeg2video"),
    Numbered("flash.flv"),
    Numbered("late_start.ts", first_second=10, audio=(9.7, 14.2)),
    Numbered("edit_list.mp4", steady(136), cut_at=37),
    Numbered("long_edit_list.mp4", steady(170), options={"x264-params": "keyint=99"}, cut_at=70),
    Numbered("fragmented.mp4", muxer={"movflags": "frag_keyframe+empty_moov+default_base_moof"}),
    Numbered("no_duration.webm", millis(*[33, 34, 41, 26] * 30), "libvpx", muxer={"live": "1"}),
    Numbered("screen_recording.mp4", _UNEVEN, options={"x264-params": "keyint=24:bframes=0"}),
    Numbered("screen_recording.mkv", _UNEVEN),
    Numbered("rotated_90.MOV", rotation=-90),
    Numbered("rotated_180_full_range.mp4", rotation=180, full_range=True),
    Numbered("mirrored.mp4", mirrored=True),
    Numbered("mirrored_and_rotated.mp4", mirrored=True, rotation=90),
    Numbered("bt709.mp4", matrix=709),
    Numbered("resolution_change.ts", later_size=(160, 120)),
    Numbered("seven.gif", millis(300, 120, 1500, 70, 410, 250, 920), "gif", pix_fmt="pal8"),
    Numbered("audio_longer.mkv", options={"x264-params": "keyint=infinite"}, audio=(0, 6)),
    Numbered("cover_art_first.mp4", cover=True, audio=(0, 1)),
    Numbered("open_gop.mp4", options=_OPEN_GOP),
    Numbered("open_gop.mkv", options=_OPEN_GOP),
    Numbered("open_gop.ts", options=_OPEN_GOP),
]
"""Ordinary files that readers get wrong. Each lasts at least 3.5 seconds."""
