"""Processor time to read many windows of one file, and to play a long recording."""

import time
from itertools import islice
from pathlib import Path

import av
from sampling import FPS, SHORT_CLIPS, SIZE, enlarge
from timing import seconds, videos

from clipmill.media.playback import sample_steadily
from clipmill.media.sampling import clip_bounds, sample, sample_windows

PART_SECONDS, MINUTES = 20, (2, 20)
WINDOW_SECONDS, STRIDE_SECONDS, COUNT = 4, 2, 4
TIMED_ALONE = 30
"""Windows read one at a time take so long that only this many are timed, evenly spread."""
FORMATS = {"mp4": {}, "flv": {}, "ts": {}, "mkv": {"live": "1"}}  # The Matroska file has no index.


def repeat(part: Path, path: Path, length_seconds: int, options: dict[str, str]) -> Path:
    with av.open(path, "w", container_options=options) as out:
        for offset in range(0, length_seconds, PART_SECONDS):
            with av.open(part) as source:
                if not offset:
                    stream = out.add_stream_from_template(source.streams.video[0], opaque=True)
                for packet in islice(source.demux(), PART_SECONDS * FPS):
                    shift = int(offset / packet.time_base)
                    packet.pts, packet.dts = packet.pts + shift, packet.dts + shift
                    packet.stream = stream
                    out.mux(packet)
    return path


def time_windows(path: Path, length_seconds: int) -> str:
    starts = range(0, length_seconds - WINDOW_SECONDS + 1, STRIDE_SECONDS)
    windows = [(start, start + WINDOW_SECONDS) for start in starts]
    some = windows[:: len(windows) // TIMED_ALONE]

    def alone() -> None:
        for window in some:
            sample(path, *window, count=COUNT, size=SIZE)

    def together() -> None:
        for result in sample_windows(path, windows, count=COUNT, size=SIZE):
            assert result.duration == WINDOW_SECONDS

    each = seconds(alone, time.process_time) / len(some)
    shared = seconds(together, time.process_time) / len(windows)
    return (
        f"{len(windows)} windows, each {1000 * each:.0f} ms alone, {1000 * shared:.0f} ms together"
    )


def time_playback(path: Path, step_seconds: float) -> str:
    started = time.process_time()
    start, end = clip_bounds(path, None, None)
    for _ in sample_steadily(path, start, end, step_seconds=step_seconds, size=SIZE):
        pass
    return f"{(end - start) / (time.process_time() - started):.0f} times real time"


def main(options, scratch: Path) -> None:
    clips = videos(options.folder)[:SHORT_CLIPS]
    part = enlarge(clips, scratch / "part.mp4", 320, 240, PART_SECONDS, 250)
    for suffix, muxer in FORMATS.items():
        for minutes in MINUTES:
            path = repeat(part, scratch / f"long.{suffix}", 60 * minutes, muxer)
            print(f"{suffix}, {minutes} min: {time_windows(path, 60 * minutes)}", flush=True)
    for gop in (30, 250):
        path = enlarge(clips, scratch / "720p.mp4", 1280, 720, PART_SECONDS, gop)
        for step in (1, 0.5):
            title = f"720p, a keyframe every {gop} frames, a picture every {step} s"
            print(f"{title}: {time_playback(path, step)}", flush=True)
