"""Remember the palettes of 8-bit video, which a demuxer does not repeat after a seek."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator

from av.packet import PacketSideData

from clipmill.media.timestamps import Packet


class Palettes:
    """The palettes found in some packets, each with the file position from which it applies."""

    def __init__(self, packets: Iterable[Packet]) -> None:
        self._positions: list[int] = []
        self._palettes: list[PacketSideData] = []
        for packet in packets:
            if packet.has_sidedata("palette"):
                self._positions.append(packet.pos or 0)
                self._palettes.append(packet.get_sidedata("palette"))

    def attach(self, packets: Iterable[Packet]) -> Iterator[Packet]:
        """Give every packet its current palette, so that decoding or a cut can start anywhere."""
        for packet in packets:
            latest = max(0, bisect_right(self._positions, packet.pos or 0) - 1)
            packet.set_sidedata(self._palettes[latest])
            yield packet
