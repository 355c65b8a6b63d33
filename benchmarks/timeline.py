"""How right and how fast timelines are: python benchmarks/timeline.py PART WS

right   splices the held-out clips of a trained workspace into recordings, and scores the timelines
speed   times `clipmill predict` on 720p video of two lengths, made from the workspace's clips
camera  builds WS from a folder of one fixed camera's clips, and finds rare events among them
"""

import argparse
import json
import tempfile
from fractions import Fraction
from itertools import batched, chain, cycle, groupby, islice
from pathlib import Path

import av
import numpy as np
from timing import clipmill, python, videos

FPS = 25
CLIP_B32 = "vit_base_patch32_clip_quickgelu_224.openai"
LIST_CLIPS = """
import json, sys, clipmill
from clipmill.engine.request import Request
from clipmill.tasks.ingest.folders import root_folder
from clipmill.tasks.ingest.settings import DataSettings
from pathlib import Path
data = Request(Path(sys.argv[1])).settings.of(DataSettings)
clips = clipmill.Workspace(sys.argv[1]).table("clips").query("split == @sys.argv[2]")
print(json.dumps([(str(root_folder(data, c.root) / c.path), c.label) for c in clips.itertuples()]))
"""


def held_out(workspace: Path, split: str) -> list[tuple[str, str]]:
    """Return each clip's file and label. Another process reads them, so this one stays small."""
    return json.loads(python("-c", LIST_CLIPS, workspace, split).output)


def pictures(path: str | Path):
    with av.open(path) as source:
        yield from (frame.to_ndarray(format="rgb24") for frame in source.decode(video=0))


def write(path: Path, labelled, size=None, fps=FPS, **options: str) -> list[str]:
    """Write (picture, label) pairs as H.264, and return the labels."""
    labels = []
    with av.open(path, "w") as out:
        stream = out.add_stream("libx264", fps, options={"preset": "veryfast", **options})
        for picture, label in labelled:
            if not labels:
                size = size or picture.shape[1::-1]
                stream.codec_context.width, stream.codec_context.height = size
            frame = av.VideoFrame.from_ndarray(picture, "rgb24")
            out.mux(stream.encode(frame.reformat(*size, "yuv420p")))
            labels.append(label)
        out.mux(stream.encode(None))
    return labels


def in_runs(clips: list, length: int, seed: int) -> list:
    """Shuffle the clips. With a `length` above 0, the labels take turns in runs of so many."""
    shuffled = [clips[i] for i in np.random.default_rng(seed).permutation(len(clips))]
    if not length:
        return shuffled
    labels = sorted({label for _, label in clips})
    runs = [batched([c for c in shuffled if c[1] == each], length, strict=False) for each in labels]
    return [clip for turn in zip(*runs, strict=False) for run in turn for clip in run]


def score(timeline: list[dict], truth: list[str]) -> str:
    """Compare picture by picture, and count each label's spans beside its events."""
    seconds, given = (np.arange(len(truth)) + 0.5) / FPS, np.full(len(truth), None)
    for span in timeline:
        given[(span["start"] <= seconds) & (seconds < span["end"])] = span["label"]
    events, spans = [label for label, _ in groupby(truth)], [span["label"] for span in timeline]
    counts = (f"{name} {spans.count(name)} for {events.count(name)}" for name in sorted({*events}))
    return f"right {np.mean(given == truth):.1%} of the time; spans for events: {', '.join(counts)}"


def report(options, title: str, video: Path, truth: list[str]) -> None:
    for model in options.models or [None]:
        chosen = ["--model", model] if model else []
        timed = clipmill("predict", options.workspace, video, "--json", *chosen)
        (answer,) = json.loads(timed.output)
        print(f"{title}, {answer['classifier']}: {score(answer['timeline'], truth)}", flush=True)


def right(options, scratch: Path) -> None:
    clips, video = held_out(options.workspace, options.split), scratch / "spliced.mp4"
    for length in options.runs:
        order = in_runs(clips, length, options.seed)
        truth = write(
            video, ((p, label) for path, label in order for p in pictures(path)), crf="18"
        )
        report(options, f"runs of {length}" if length else "shuffled", video, truth)


def speed(options, scratch: Path) -> None:
    """Half a minute is encoded at 30 pictures and 3 Mbit a second, and its packets are repeated."""
    clips, part = in_runs(held_out(options.workspace, options.split), 0, 0), scratch / "part.mp4"
    labelled = ((picture, label) for path, label in cycle(clips) for picture in pictures(path))
    write(part, islice(labelled, 900), (1280, 720), 30, b="3M")
    for minutes in options.minutes:
        with av.open(video := scratch / "long.mp4", "w") as out, av.open(part) as template:
            stream = out.add_stream_from_template(template.streams.video[0], opaque=True)
            for repeat in range(2 * minutes):
                with av.open(part) as source:
                    for packet in filter(lambda packet: packet.size, source.demux()):
                        shift = int(Fraction(30 * repeat) / packet.time_base)
                        packet.pts, packet.dts = packet.pts + shift, packet.dts + shift
                        packet.stream = stream
                        out.mux(packet)
        timed = clipmill("predict", options.workspace, video, "--json")
        print(
            f"{minutes} min: {timed}, {60 * minutes / timed.seconds:.1f} times real time, "
            f"{timed.cpu_seconds:.0f} s of processor time",
            flush=True,
        )


def with_ball(path: Path, chance: np.random.Generator):
    """Yield a clip's pictures while a ball of a random colour rolls across them."""
    frames, colour, height = (
        list(pictures(path)),
        chance.integers(0, 256, 3),
        chance.uniform(0.2, 0.8),
    )
    rows, columns = np.indices(frames[0].shape[:2]) / frames[0].shape[1]
    for across, frame in zip(np.linspace(0.1, 0.9, len(frames)), frames, strict=True):
        frame[np.hypot(rows - height * rows.max(), columns - across) < 0.1] = colour
        yield frame


def camera(options, scratch: Path) -> None:
    """Train on 80 clips. In a recording of 120 others, about one clip in twelve has the ball."""
    files, chance = videos(options.clips), np.random.default_rng(options.seed)

    def labelled(path: Path, has_ball: bool):
        frames = with_ball(path, chance) if has_ball else pictures(path)
        return ((frame, "ball" if has_ball else "nothing") for frame in frames)

    folder = options.workspace.absolute() / "clips"
    for number, path in enumerate(files[:80]):
        target = folder / ("ball" if number % 2 else "nothing") / f"{number}.mp4"
        target.parent.mkdir(parents=True, exist_ok=True)
        write(target, labelled(path, number % 2))
    settings = f"features.backbone={CLIP_B32}", "frames.count=4", 'train.models=["vote","kernel"]'
    clipmill("init", options.workspace, "--clips", folder, *(f"--set={s}" for s in settings))
    clipmill("run", options.workspace, "evaluate")
    scenes = (labelled(path, chance.random() < 1 / 12) for path in files[80:200])
    truth = write(video := scratch / "camera.mp4", chain.from_iterable(scenes))
    report(options, "a fixed camera", video, truth)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("part", choices=["right", "speed", "camera"])
    parser.add_argument("workspace", type=Path)
    parser.add_argument("--split", default="test")
    parser.add_argument("--models", nargs="+", help="default: the best on validation")
    parser.add_argument("--runs", nargs="+", type=int, default=[0, 1, 5], help="0 shuffles")
    parser.add_argument("--minutes", nargs="+", type=int, default=[6, 60])
    parser.add_argument("--clips", type=Path, help="for `camera`")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        globals()[arguments.part](arguments, Path(temporary))
