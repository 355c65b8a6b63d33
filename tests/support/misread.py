"""Numbered videos of the kinds that come out black, smeared, washed out or not at all."""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import av
import numpy as np
from numpy.typing import NDArray

from support.videos import X264, Numbered, cells, paint

BT709, BT2020, DISPLAY_P3 = 1, 9, 12  # primaries, as H.273 numbers them
SDR, PQ, HLG = 1, 16, 18  # transfer functions
YCGCO, YCBCR_2020, CONSTANT_LUMINANCE, ICTCP = 8, 9, 10, 14  # matrices

_CHROMATICITIES = {
    BT709: [(0.64, 0.33), (0.30, 0.60), (0.15, 0.06)],
    BT2020: [(0.708, 0.292), (0.170, 0.797), (0.131, 0.046)],
    DISPLAY_P3: [(0.68, 0.32), (0.265, 0.69), (0.15, 0.06)],
}
_LUMA_2020 = np.array([0.2627, 0.678, 0.0593])
_VOP = b"\x00\x00\x01\xb6"  # begins an MPEG-4 picture


@dataclass(frozen=True)
class Paletted(Numbered):
    codec: str = "rawvideo"
    pix_fmt: str = "pal8"
    size: tuple[int, int] = (48, 48)
    changes_every: int = 1000

    def _paint(self, index: int, size: tuple[int, int]) -> av.VideoFrame:
        numbers, palette = super()._paint(index, size).to_ndarray()
        turn = index // self.changes_every
        return av.VideoFrame.from_ndarray((numbers + turn, np.roll(palette, turn, axis=0)), "pal8")


@dataclass(frozen=True)
class FalselyKeyed(Numbered):
    """Every fifth packet is marked as a keyframe, whatever it holds."""

    def _encode(self, coder: Any, indices: range, size: tuple[int, int]) -> Iterator[Any]:
        for index, packet in enumerate(super()._encode(coder, indices, size)):
            packet.is_keyframe |= index % 5 == 0
            yield packet


@dataclass(frozen=True)
class WithPlaceholders(Numbered):
    """A picture that lasts two slots is followed by an empty one that is marked as a keyframe."""

    codec: str = "mpeg4"

    def _tick(self) -> Fraction:
        return Fraction(1, 25)

    def _encode(self, coder: Any, indices: range, size: tuple[int, int]) -> Iterator[Any]:
        for packet in super()._encode(coder, indices, size):
            yield packet
            if packet.duration == 2:
                packet.duration = 1
                yield _packet(_placeholder(bytes(packet), intra=True), packet.pts + 1, packet)


@dataclass(frozen=True)
class CopiedFromAvi(Numbered):
    """Packets are stamped in stored order, though some are B-frames."""

    codec: str = "mpeg4"
    packed: bool = False
    """Xvid's way: a B-frame shares the packet before it, and a placeholder ends the group."""
    delay: int = 0
    """How many slots late all packets but the first are stamped."""

    def _encode(self, coder: Any, indices: range, size: tuple[int, int]) -> Iterator[Any]:
        packets = list(super()._encode(coder, indices, size))
        chunks = _pack(packets) if self.packed else [(bytes(p), p.is_keyframe) for p in packets]
        for slot, (data, is_key) in zip([0, *range(1 + self.delay, 999)], chunks, strict=False):
            yield _packet(data, slot, packets[0], is_key)


def _pack(packets: list[Any]) -> list[tuple[bytes, bool]]:
    groups: list[list[Any]] = []
    for packet in packets:
        if groups and packet.pts < groups[-1][0].pts:
            groups[-1].append(packet)
        else:
            groups.append([packet])
    chunks = []
    for anchor, *between in groups:
        data = bytes(anchor)
        if anchor.is_keyframe:
            data = data.replace(_VOP, b"\x00\x00\x01\xb2DivX503b1393p" + _VOP)
        chunks.append((data + b"".join(map(bytes, between[:1])), anchor.is_keyframe))
        chunks += [(bytes(packet), False) for packet in between[1:]]
        if between:
            chunks.append((_placeholder(data, anchor.is_keyframe), anchor.is_keyframe))
    return chunks


def _placeholder(picture: bytes, intra: bool) -> bytes:
    """An MPEG-4 picture header with the time of `picture`, which says that nothing is coded."""
    header = f"{int.from_bytes(picture.partition(_VOP)[2][:8]):064b}"
    time = header[2 : header.index("0", 2) + 8]  # the seconds, and 5 bits between two markers
    bits = ("00" if intra else "01") + time + "00"
    bits += "1" * (-len(bits) % 8)
    return _VOP + int(bits, 2).to_bytes(len(bits) // 8)


def _packet(data: bytes, tick: int, like: Any, is_key: bool = True) -> Any:
    packet: Any = av.Packet(len(data))
    packet.update(data)
    packet.pts = packet.dts = tick
    packet.duration, packet.time_base, packet.is_keyframe = like.duration, like.time_base, is_key
    return packet


@dataclass(frozen=True)
class Coloured(Numbered):
    """Coded by the formulas of the standards, with white at 203 nits in HDR."""

    pix_fmt: str = "yuv420p10le"
    transfer: int = SDR
    primaries: int = BT2020
    coding: int = YCBCR_2020

    def _encode(self, coder: Any, indices: range, size: tuple[int, int]) -> Iterator[Any]:
        coder.colorspace, coder.color_trc = self.coding, self.transfer
        coder.color_primaries, coder.color_range = self.primaries, 2 if self.full_range else 1
        return super()._encode(coder, indices, size)

    def _paint(self, index: int, size: tuple[int, int]) -> av.VideoFrame:
        light = (np.rot90(cells(index), -self.rotation // 90) / 255) ** 2.4
        light = light @ (np.linalg.inv(_to_xyz(self.primaries)) @ _to_xyz(BT709)).T
        y, u, v = self._components(light.clip(min=0))
        black, luma, chroma = (0, 255, 255) if self.full_range else (16, 219, 224)
        return paint([black + luma * y, 128 + chroma * u, 128 + chroma * v], size, self.pix_fmt)

    def _components(self, light: NDArray[np.float64]) -> Any:
        if self.coding == ICTCP:
            lms = light @ np.array([[1688, 2146, 262], [683, 2951, 462], [99, 309, 3688]]).T / 4096
            ct, cp = (6610, -13613, 7003), (17933, -17390, -543)
            if self.transfer == HLG:
                ct, cp = (3625, -7465, 3840), (9500, -9212, -288)
            return [self._signal(lms) @ row / 4096 for row in ((2048, 2048, 0), ct, cp)]
        signal = self._signal(light)
        r, g, b = signal.transpose(2, 0, 1)
        if self.coding == YCGCO:
            return (r + 2 * g + b) / 4, (2 * g - r - b) / 4, (r - b) / 2
        if self.coding == CONSTANT_LUMINANCE:
            scene = np.where(signal < 0.081, signal / 4.5, ((signal + 0.099) / 1.099) ** (1 / 0.45))
            y = scene @ _LUMA_2020
            y = np.where(y < 0.018, 4.5 * y, 1.099 * y**0.45 - 0.099)
            u = (b - y) / np.where(b > y, 1.5816, 1.9404)
            return y, u, (r - y) / np.where(r > y, 0.9936, 1.7184)
        y = signal @ _LUMA_2020
        return y, (b - y) / 1.8814, (r - y) / 1.4746

    def _signal(self, light: NDArray[np.float64]) -> Any:
        if self.transfer == PQ:
            power = (light * 203 / 10_000) ** 0.1593017578125
            return ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375
        if self.transfer == HLG:
            scene = (light * 203 / 1000) ** (1 / 1.2)
            bright = 0.17883277 * np.log((12 * scene).clip(min=1) - 0.28466892) + 0.55991073
            return np.where(scene > 1 / 12, bright, np.sqrt(3 * scene))
        return light ** (1 / 2.4)


def _to_xyz(primaries: int) -> Any:
    corners = np.array([(x, y, 1 - x - y) for x, y in _CHROMATICITIES[primaries]]).T
    return corners * np.linalg.solve(corners, np.array([0.3127, 0.329, 0.3583]) / 0.329)


_STUTTERING = [Fraction(2 if index % 9 == 4 else 1, 25) for index in range(90)]
_FINE = {"crf": "8"}
_LOSSLESS_AV1 = {"svtav1-params": "lp=1:lossless=1"}
_VP9, _AV1 = "libvpx-vp9", "libsvtav1"
MISREAD = [
    Paletted("palette.avi"),
    Paletted("palette_changes.avi", changes_every=13),
    Paletted("palette.mov"),
    Paletted("palette_smc.mov", codec="smc"),
    Paletted("palette_msrle.avi", codec="msrle"),
    CopiedFromAvi("packed.mp4", packed=True),
    CopiedFromAvi("packed.mkv", packed=True, options={"bf": "1"}),
    CopiedFromAvi("packed.avi", packed=True),
    CopiedFromAvi("unpacked.mov"),
    CopiedFromAvi("h264_from_avi.mp4", codec="libx264"),
    CopiedFromAvi("h264_from_avi.mkv", codec="libx264"),
    WithPlaceholders("placeholders.avi", _STUTTERING, options={"bf": "0", "g": "60"}),
    WithPlaceholders("placeholders.mp4", _STUTTERING, options={"bf": "0", "g": "60"}),
    WithPlaceholders("placeholders.mkv", _STUTTERING, options={"bf": "0", "g": "60"}),
    FalselyKeyed("false_keys_h264.mp4"),
    FalselyKeyed("false_keys_hevc.mp4", codec="libx265"),
    FalselyKeyed("false_keys_mpeg4.mp4", codec="mpeg4"),
    FalselyKeyed("false_keys_msmpeg4.avi", codec="msmpeg4", options={"g": "50", "qmax": "2"}),
    FalselyKeyed("false_keys_sorenson.flv", codec="flv", options={"g": "50", "qmax": "2"}),
    FalselyKeyed("false_keys_vp9.mp4", codec=_VP9),
    FalselyKeyed("false_keys_av1.mp4", codec=_AV1),
    Numbered("h264.mpg"),
    Numbered("h264_open_gop.vob", options={"x264-params": X264 + ":open-gop=1"}),
    Numbered("hevc.mpg", codec="libx265"),
    Coloured("hlg.mov", codec="libx265", options=_FINE, transfer=HLG, rotation=-90),
    Coloured("hlg_8bit.ts", options=_FINE, pix_fmt="yuv420p", transfer=HLG),
    Coloured("hlg_full_range.webm", codec=_VP9, pix_fmt="yuv420p", transfer=HLG, full_range=True),
    Coloured("pq_12bit.mkv", codec="libx265", options=_FINE, pix_fmt="yuv420p12le", transfer=PQ),
    Coloured("pq_av1.mp4", codec=_AV1, options=_LOSSLESS_AV1, transfer=PQ),
    Coloured("pq_vp9.mp4", codec=_VP9, options=_FINE, pix_fmt="yuv420p", transfer=PQ),
    Coloured("pq_p3.mp4", options=_FINE, transfer=PQ, primaries=DISPLAY_P3),
    Coloured("pq_ictcp.mp4", options=_FINE, transfer=PQ, coding=ICTCP),
    Coloured("hlg_ictcp.mkv", options=_FINE, transfer=HLG, coding=ICTCP, full_range=True),
    Coloured("wide_gamut.mp4", options=_FINE),
    Coloured("constant_luminance.mp4", options=_FINE, coding=CONSTANT_LUMINANCE),
    Coloured("ycgco.mp4", pix_fmt="yuv420p", primaries=BT709, coding=YCGCO, rotation=90),
    Coloured("ycgco_full.mkv", pix_fmt="yuv444p", primaries=BT709, coding=YCGCO, full_range=True),
]
"""Each lasts 4 seconds."""
