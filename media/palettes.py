"""Keep the colours of 8-bit video, which a demuxer hands over once and not again after a seek."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator

from av.packet import PacketSideData

from clipmill.media.timestamps import Packet


class Palettes:
    """Each palette that some packets carry, with the place in the file where it takes over."""

    def __init__(self, packets: Iterable[Packet]) -> None:
        self._positions: list[int] = []
        self._palettes: list[PacketSideData] = []
        for packet in packets:
            if packet.has_sidedata("palette"):
                self._positions.append(packet.pos or 0)
                self._palettes.append(packet.get_sidedata("palette"))

    def attach(self, packets: Iterable[Packet]) -> Iterator[Packet]:
        """Give every packet the palette in force, so that decoding or a cut can start anywhere."""
        for packet in packets:
            latest = max(0, bisect_right(self._positions, packet.pos or 0) - 1)
            packet.set_sidedata(self._palettes[latest])
            yield packet
