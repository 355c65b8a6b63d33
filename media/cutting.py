"""Copy the packets of a window into a small file of their own, without re-encoding them."""

from contextlib import closing
from dataclasses import replace
from itertools import islice
from pathlib import Path

import av
import numpy as np

from clipmill.media.decoding import true_keyframe
from clipmill.media.errors import ClipError
from clipmill.media.timeline import Timeline, scan
from clipmill.media.video import Video
from clipmill.media.windows import sample_window

# A cut keeps its source's container format, which is sure to support its time base and tags.
_MUXERS = {"mov": ("mp4", "mov"), "matroska": ("matroska",), "mpegts": ("mpegts",), "flv": ("flv",)}


def can_cut(video: Video) -> bool:
    return video.format in _MUXERS


def cut(video: Video, timeline: Timeline, path: Path) -> tuple[float, float] | None:
    """Write the window to `path`. Return its start and end there, or None if no cut is exact."""
    for muxer in _MUXERS.get(video.format, ()):
        try:
            timeline = _from_true_keyframe(video, timeline)
            _copy_packets(video, timeline, path, muxer)
            with path.open("rb") as file, closing(Video(file)) as copy:
                shift = video.seconds(timeline.stored[0]) - copy.seconds(copy.first_keyframe)
                start, end = max(0.0, timeline.start - shift), timeline.end - shift
                if _plays_the_same(video, timeline, copy, scan(copy, start, end)):
                    return start, end
        except av.FFmpegError, ValueError, ClipError:
            continue
    return None


def _from_true_keyframe(video: Video, timeline: Timeline) -> Timeline:
    """Extend the timeline's packets back to a keyframe that the decoder confirms."""
    key = true_keyframe(video, timeline.on_screen(video.tick_at(timeline.start)))
    if key == timeline.stored[0]:
        return timeline
    # A seek to the keyframe itself could land on a false one that is stored just after it.
    wider = scan(video, max(0.0, video.seconds(key) - 1), timeline.end)
    stored = wider.stored[wider.stored.index(key) :]
    return replace(wider, start=timeline.start, stored=stored)


def _copy_packets(video: Video, timeline: Timeline, path: Path, muxer: str) -> None:
    packets = video.packets_from_keyframe(timeline.stored[0])
    zero = min(timeline.stored)
    # "bitexact" leaves out random ids and version strings, so equal windows give equal bytes.
    options = {"fflags": "+bitexact"}
    with path.open("wb") as file, av.open(file, "w", muxer, container_options=options) as out:
        stream = out.add_stream_from_template(video.stream, opaque=True)
        for index, packet in enumerate(islice(packets, len(timeline.stored))):
            packet.pts = video.tick(packet) - zero
            if packet.dts is None or muxer == "matroska":
                # Matroska stores no decoding times, and those guessed after a seek can be out
                # of order. Its muxer accepts any that increase and precede the display times.
                packet.dts = index - len(timeline.stored)
            else:
                packet.dts -= zero
            packet.stream = stream
            out.mux(packet)


def _plays_the_same(video: Video, timeline: Timeline, copy: Video, copied: Timeline) -> bool:
    """Whether pictures change at the same moments, and have the same colours and rotation."""
    if copy.has_pts != video.has_pts:
        return False
    ours, theirs = _change_times(video, timeline), _change_times(copy, copied)
    if len(ours) != len(theirs) or not np.allclose(ours, theirs, rtol=0, atol=1e-7):
        return False
    return np.array_equal(
        sample_window(video, timeline.bounds, count=1, size=64).pixels,
        sample_window(copy, copied.bounds, count=1, size=64).pixels,
    )


def _change_times(video: Video, timeline: Timeline) -> list[float]:
    """When each picture appears within the window, and when it ends, counted from its start."""
    first, last = video.tick_at(timeline.start), video.tick_at(timeline.end - 1e-5)
    moments = [video.seconds(tick) for tick in timeline.shown if first < tick <= last]
    return [moment - timeline.start for moment in [*moments, timeline.end]]
