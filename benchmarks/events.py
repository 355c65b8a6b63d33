"""Splice Hockey Fight clips into recordings, and list their fights as timed events."""

import argparse
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
from timeline import FPS, pictures, write

SPLITS = ["train"] * 5 + ["validate"] + ["test"] * 4


def splice(runs: list[list[Path]], target: Path) -> list[tuple[float, float]]:
    """Write runs of clips one after another, and return the start and end of each run."""
    numbered = ((p, n) for n, run in enumerate(runs) for clip in run for p in pictures(clip))
    ends = np.bincount(write(target, numbered, crf="18")).cumsum() / FPS
    return list(pairwise([0, *ends]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("hockey", type=Path, help="a folder of fi*.mp4 and no*.mp4")
    parser.add_argument("out", type=Path, help="gets the recordings and events.csv")
    parser.add_argument("--fights", type=int, default=8, help="in each of ten recordings")
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    # Neighbouring numbers may share a game, so each recording takes a stretch of them.
    fights, plays = (
        np.array_split(sorted(options.hockey.glob(pattern), key=lambda p: int(p.stem[2:])), 10)
        for pattern in ("fi*.mp4", "no*.mp4")
    )
    random, rows = np.random.default_rng(0), []
    for number, split in enumerate(random.permutation(SPLITS)):
        fight, play = (iter(random.permutation(clips[number])) for clips in (fights, plays))
        runs = [
            [next(clips) for _ in range(random.integers(1, most + 1))]
            for clips, most in [(play, 3), (fight, 2)] * options.fights + [(play, 3)]
        ]
        name = f"game{number}.mp4"
        rows += [(name, *times, "fight", split) for times in splice(runs, options.out / name)[1::2]]
    events = pd.DataFrame(rows, columns=["video", "start", "end", "label", "split"])
    events.to_csv(options.out / "events.csv", index=False)


if __name__ == "__main__":
    main()
