"""Score and time shot detection beside PySceneDetect, which needs `scenedetect` and OpenCV.

python benchmarks/shots.py --sources CLIPS PHOTOGRAPHS ... --films FOLDER ...

The times include decoding.
"""

import argparse
import json
import tempfile
import time
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np
import scenedetect
from films import STYLES, half_of, make_film
from scenedetect import detectors

from clipmill.media.playback import play
from clipmill.media.shots import find_shots

TOLERANCE_FRAMES = 3
PEERS = ("Adaptive", "Content", "Hash", "Histogram", "Threshold")


def ours(path: Path, frame_seconds: np.ndarray) -> list[int]:
    starts = [start for start, _ in find_shots(path, None, None)[1:]]
    return np.searchsorted(frame_seconds, starts).tolist()


def peer(path: Path, frame_seconds: np.ndarray, *, name: str) -> list[int]:
    scenes = scenedetect.detect(str(path), getattr(detectors, f"{name}Detector")())
    return [start.frame_num for start, _ in scenes[1:]]


def count_matches(boundaries: list[int], transitions: list[list]) -> Counter:
    """A transition is matched at most once, so a second boundary in it is a false one."""
    missed = list(transitions)
    for boundary in boundaries:
        for transition in missed:
            if transition[0] - TOLERANCE_FRAMES <= boundary <= transition[1] + TOLERANCE_FRAMES:
                missed.remove(transition)
                break
    counts = Counter(found=len(transitions) - len(missed), answers=len(boundaries))
    return counts + Counter(f"missed {kind}" for _, _, *kinds in missed for kind in kinds)


def compare(title: str, films: list[Path]) -> None:
    ways = {"clipmill": ours} | {name: partial(peer, name=name) for name in PEERS}
    totals = {name: Counter() for name in ways}
    frames, kinds = 0, Counter()
    print(f"\n== {title}")
    for film in films:  # in turns, so that a drift in the machine's speed hits all alike
        transitions = json.loads(film.with_suffix(".json").read_text())
        frame_seconds = np.array([second for second, _ in play(film, None, None)])
        frames += len(frame_seconds)
        kinds.update(kind[0] if kind else "transition" for _, _, *kind in transitions)
        scores = []
        for name, way in ways.items():
            started, cpu_started = time.perf_counter(), time.process_time()
            counts = count_matches(way(film, frame_seconds), transitions)
            totals[name].update(counts, cpu_seconds=time.process_time() - cpu_started)
            totals[name].update(seconds=time.perf_counter() - started)
            scores.append(f"{name} {f1(counts, len(transitions)):.2f}")
        print(f"{film.stem}: {', '.join(scores)}", flush=True)
    print(f"{frames} frames, {dict(kinds)}")
    for name, total in totals.items():
        errors = {key: count for key, count in total.items() if key.startswith("missed")}
        errors["false"] = total["answers"] - total["found"]
        speed, cpu_speed = frames / total["seconds"], frames / total["cpu_seconds"]
        speeds = f"{speed:.0f} frames/s, {cpu_speed:.0f} for each second of processor time"
        print(f"{name:10} F1 {f1(total, kinds.total()):.3f}, {speeds}, {errors}")


def f1(counts: Counter, transitions: int) -> float:
    return 2 * counts["found"] / max(counts["answers"] + transitions, 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    folders = {"nargs": "+", "type": Path, "default": []}
    parser.add_argument("--sources", **folders, help="folders of one-shot .mp4 or .jpg files")
    parser.add_argument(
        "--films",
        **folders,
        help="folders of NAME.mp4, each with [[first, last], ...] in NAME.json",
    )
    parser.add_argument("--shots", type=int, default=30, help="in each film that is made")
    parser.add_argument("--development", action="store_true", help="use the other half, to tune")
    parser.add_argument("--keep", type=Path, help="a folder for the films that are made")
    options = parser.parse_args()
    for folder in options.films:
        compare(str(folder), [path.with_suffix(".mp4") for path in sorted(folder.glob("*.json"))])
    if not options.sources:
        return
    half = 0 if options.development else 1
    sources = [half_of(folder, half) for folder in options.sources]
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        films = [
            make_film(folder / f"{name}.mp4", sources, style, options.shots, 1000 * half + number)
            for number, (name, style) in enumerate(STYLES.items())
        ]
        compare("made films", films)


if __name__ == "__main__":
    main()
