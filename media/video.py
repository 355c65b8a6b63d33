"""An open video: its repaired timestamps, its first picture, and seeks that can be trusted."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from fractions import Fraction
from functools import partial
from itertools import chain, dropwhile, islice
from typing import BinaryIO

import av
import numpy as np
from numpy.typing import ArrayLike, NDArray

from clipmill.media import limits, timestamps
from clipmill.media.container import Container
from clipmill.media.errors import ClipError
from clipmill.media.palettes import Palettes
from clipmill.media.timestamps import MAX_REORDER, Packet

_SEEK_SECONDS = 10
"""Beyond this distance a seek is cheaper than reading up to the next picture."""
_STEPS_BACK_SECONDS = (0, 1, 4, 16, 64, 256, 1024)


class Video:
    """The video in a seekable file. Times named `tick` are in the stream's own time base."""

    def __init__(self, file: BinaryIO, *, skips_damage: bool = False) -> None:
        self.skips_damage = skips_damage
        """Whether packets that cannot be read or decoded are passed over, as a player does."""
        self.damage_count = 0
        """How many packets have failed to decode or given a flawed picture so far."""
        self.budget = limits.DecodingBudget()
        self.container = Container(file, skips_damage=skips_damage)
        self.format = self.container.format
        base = self.stream.time_base or Fraction(1)
        self.time_base = Fraction(base.numerator, base.denominator)
        self.has_pts = self.format != "avi"
        """Whether packets have true presentation times. If not, ticks increase in stored order."""
        self.delay = 0
        """The encoder delay subtracted from timestamps. The last picture stays that much longer."""
        self._repairs: list[Callable[[Iterator[Packet]], Iterator[Packet]]] = []
        if self.format == "avi":
            self._repairs.append(lambda packets: timestamps.look_up(packets, self.stream))
        self._skip_after_seek = 0
        first_packets = self._read_first_packets()
        if first_packets[0].has_sidedata("palette"):
            first_packets = self._keep_palettes(first_packets)
        if self.has_pts and any(
            packet.pts is None and packet.dts is None for packet in first_packets
        ):
            first_packets = self._fill_in_timestamps()
        elif self.has_pts and timestamps.are_in_stored_order(
            first_packets, self.stream.codec_context
        ):
            first_packets = self._sort_timestamps(first_packets)
        self.first_keyframe = self.tick(first_packets[0])
        self.origin = self._find_origin(first_packets)
        """The tick of the first displayed picture."""

    @property
    def stream(self) -> av.VideoStream:
        return self.container.stream

    def close(self) -> None:
        self.container.close()

    def tick(self, packet: Packet) -> int:
        tick = packet.pts if self.has_pts and packet.pts is not None else packet.dts
        if tick is None:
            raise timestamps.MissingTimestamps
        return tick

    def extrapolate_timestamps(self) -> None:
        """Extrapolate timestamps from now on, because a later packet turned out to have none."""
        if self._skip_after_seek:  # They are extrapolated already.
            raise timestamps.MissingTimestamps
        self.origin = self.first_keyframe = self.tick(self._fill_in_timestamps()[0])

    def picture_ticks(self) -> Fraction:
        """How long a picture usually lasts."""
        rate = self.stream.guessed_rate or Fraction(25)
        return Fraction(rate.denominator, rate.numerator) / self.time_base

    def seconds(self, tick: int) -> float:
        return (tick - self.origin) * self.time_base.numerator / self.time_base.denominator

    def tick_at(self, seconds: float) -> int:
        return int(self.ticks_at(seconds))

    def ticks_at(self, seconds: ArrayLike) -> NDArray[np.int64]:
        # The microsecond keeps a time that is exactly on a picture's start from being rounded
        # to the picture before it.
        ticks = np.add(seconds, 2**-20) * self.time_base.denominator / self.time_base.numerator
        return np.asarray(ticks, np.int64) + self.origin

    def is_shown(self, packet: Packet) -> bool:
        return self.tick(packet) >= self.origin and not packet.is_discard

    def is_worth_seeking(self, keyframe: int, position: int, target: int) -> bool:
        """Whether to seek from `position` to `target`, at the risk of landing on `keyframe`."""
        distance = self.seconds(target) - self.seconds(position)
        return distance > _SEEK_SECONDS and target - position > position - keyframe

    def packets(self, tick: int) -> Iterator[Packet]:
        """Packets in stored order, from a keyframe at or before `tick`, or else from the first."""
        tick = max(tick, self.first_keyframe)
        # A seek may land late or fail, so look at where it did land, and step further back.
        for target in self._seek_targets(tick):
            with suppress(av.FFmpegError):
                self.container.seek(target)
                packets = self._demux(skip=self._skip_after_seek)
                if (key := self._find_keyframe(packets, tick)) is not None:
                    return chain([key], packets)
        return self._rewind()

    def packets_between(self, first: int, last: int) -> Iterator[Packet]:
        """The packets from a keyframe before `first`, until none can be shown by `last`."""
        beyond = 0
        for packet in self.packets(first):
            yield packet
            if self.is_shown(packet):
                beyond = beyond + 1 if self.tick(packet) > last else 0
                if beyond > MAX_REORDER:
                    return

    def packets_from_keyframe(self, tick: int) -> Iterator[Packet]:
        return dropwhile(lambda p: not (p.is_keyframe and self.tick(p) == tick), self.packets(tick))

    def decoder(self) -> av.VideoCodecContext:
        """Return the flushed decoder. Call this after `packets`, which may reopen the file."""
        decoder = self.stream.codec_context
        decoder.flush_buffers()
        decoder.skip_frame = "DEFAULT"
        return decoder

    def _seek_targets(self, tick: int) -> Iterator[int]:
        """Ticks ever further before `tick`, and then before the stated end if that is earlier."""
        second = max(1, round(1 / self.time_base))
        end = self.first_keyframe + round(self.container.stated_seconds() * second)
        for latest in (tick, end) if self.first_keyframe < end < tick else (tick,):
            for back in _STEPS_BACK_SECONDS:
                yield latest - back * second
                if latest - back * second < self.first_keyframe:
                    return

    def _find_keyframe(self, packets: Iterator[Packet], latest: int) -> Packet | None:
        """Return the first keyframe after a seek, unless it comes after `latest`.

        An MPEG program stream has one timestamp for every 2 KB, and FFmpeg guesses the others. It
        guesses right only from a real one that follows a keyframe, which gives the frame rate.
        """
        guesses_right, knows_rate = self.format != "mpeg" or not self.has_pts, False
        for packet in packets:
            knows_rate |= packet.is_keyframe
            guesses_right |= knows_rate and packet.pos is not None
            if packet.is_keyframe and guesses_right:
                return packet if self.tick(packet) <= latest else None
            if packet.dts is not None and packet.dts > latest:
                break
        return None

    def _demux(self, skip: int = 0) -> Iterator[Packet]:
        packets: Iterator[Packet] = islice(self.container.packets(), skip, None)
        for repair in self._repairs:
            packets = repair(packets)
        return packets

    def _from_next_keyframe(self) -> Iterator[Packet]:
        return dropwhile(lambda packet: not packet.is_keyframe, self._demux())

    def _rewind(self) -> Iterator[Packet]:
        self.container.rewind()
        return self._from_next_keyframe()

    def _read_first_packets(self, rewind: bool = False) -> list[Packet]:
        packets = self._rewind() if rewind else self._from_next_keyframe()
        first_packets = list(islice(packets, 2 * MAX_REORDER))
        if not first_packets:
            raise ClipError("the video has no pictures: it is empty, cut off or damaged")
        return first_packets

    def _keep_palettes(self, first_packets: list[Packet]) -> list[Packet]:
        # MOV and Matroska have one palette, in the header. AVI can change it at any picture.
        fixed = self.format in ("mov", "matroska")
        self._repairs.append(Palettes(first_packets if fixed else self._rewind()).attach)
        return self._read_first_packets(rewind=True)

    def _fill_in_timestamps(self) -> list[Packet]:
        self.has_pts = False
        # A seek lands on the tail of a picture, which comes with the next picture's timestamp.
        self._skip_after_seek = 1
        duration = round(self.picture_ticks())
        self._repairs.append(partial(timestamps.fill_in, usual_duration=duration))
        return self._read_first_packets(rewind=True)

    def _sort_timestamps(self, first_packets: list[Packet]) -> list[Packet]:
        first = min(map(self.tick, first_packets))
        self.has_pts = False
        if self.stream.codec_context.name == "mpeg4":
            self.delay = timestamps.encoder_delay(first_packets)
        self._repairs.append(partial(timestamps.sort, first=first, delay=self.delay))
        return self._read_first_packets(rewind=True)

    def _find_origin(self, first_packets: list[Packet]) -> int:
        if self.has_pts and any(
            self.tick(packet) < self.first_keyframe for packet in first_packets
        ):
            # Pictures that precede the first keyframe are shown only if they can be decoded.
            decoder = self.decoder()
            for frame in chain.from_iterable(map(decoder.decode, [*first_packets, None])):
                if frame.pts is not None:
                    return frame.pts
        if not any(packet.is_discard for packet in first_packets):
            return self.first_keyframe
        shown = (
            self.tick(packet)
            for packet in self.packets(self.first_keyframe)
            if not packet.is_discard
        )
        return min(islice(shown, MAX_REORDER), default=self.first_keyframe)
