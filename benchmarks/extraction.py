"""Time `clipmill run` from video files to features beside eager float32 VGG16, and compare them.

The baseline decodes with clipmill's sampler, so that both sides see the same frames, and is spared
its start-up. It runs torchvision's VGG16 at its best batch size and saves each clip's arrays.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from plain_vgg import PlainVgg

from clipmill import Workspace
from clipmill.tasks.device import choose_device
from clipmill.tasks.frames.sampling import sample

BATCH_SIZES = (1, 2, 4, 8, 16)


def clipmill(*arguments: object) -> str:
    command = [sys.executable, "-m", "clipmill", *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def best_batch_size(network: PlainVgg, frames: np.ndarray) -> int:
    def seconds(size: int) -> float:
        started = time.perf_counter()
        network(frames, size)
        return time.perf_counter() - started

    network(frames[:1])
    return min(BATCH_SIZES, key=seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a folder of video clips")
    parser.add_argument("--frames", type=int, default=15)
    parser.add_argument("--batch-size", type=int, help="the baseline's, in place of its best")
    parser.add_argument("--device", default="auto")
    parser.add_argument(
        "--workspace", type=Path, help="keep it here; may be a new one of these clips"
    )
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        compare(options, options.workspace or Path(scratch, "workspace"), Path(scratch))


def compare(options: argparse.Namespace, path: Path, scratch: Path) -> None:
    settings = f"--set=frames.count={options.frames}", f"--set=device={options.device}"
    if not (path / "clipmill.toml").exists():
        clipmill("init", path, "--clips", options.folder, *settings)
    started = time.perf_counter()
    stages = json.loads(clipmill("run", path, "features", "--json"))["stages"]
    ours = time.perf_counter() - started

    workspace, network = Workspace(path), PlainVgg(choose_device(options.device))
    clips = workspace.table("clips").set_index("clip_id")["path"]
    clips = clips.drop(workspace.table("failures")["clip_id"])
    size = options.batch_size or best_batch_size(network, workspace.frames(clips.index[0]))
    theirs = network_seconds = 0.0
    distinct, cosines = 0, {"pool5": [], "fc7": []}
    for clip_id, file in clips.items():
        started = time.perf_counter()
        frames = sample(options.folder / file, None, None, count=options.frames, size=224).pixels
        decoded = time.perf_counter()
        layers = network(frames, size)
        network_seconds += time.perf_counter() - decoded
        np.savez(scratch / "clip.npz", **layers)
        theirs += time.perf_counter() - started

        distinct += len({frame.tobytes() for frame in frames})
        for layer, plain in layers.items():
            stored = torch.tensor(workspace.features(clip_id, layer)).flatten(1).double()
            cosines[layer] += torch.cosine_similarity(stored, plain.flatten(1).double()).tolist()

    total, stage = len(clips) * options.frames, stages["features"]["seconds"]
    start_up = ours - sum(counts["seconds"] for counts in stages.values())
    print(f"{len(clips)} clips, {total} frames, {distinct} of them distinct within their clip")
    print(f"baseline at batch size {size}: {theirs:.1f} s, {network_seconds:.1f} s in the network")
    print(f"clipmill: {ours:.1f} s, {stage:.1f} s in features, {start_up:.1f} s of start-up")
    # Repeated pictures cost clipmill nothing, which must not flatter it.
    for name, ratio in ("whole command", theirs / ours), ("features", network_seconds / stage):
        print(
            f"{name}: {ratio:.2f} times as fast, {ratio * distinct / total:.2f} by distinct frames"
        )
    for layer, values in cosines.items():
        print(f"{layer}: worst cosine {min(values):.6f}, mean {np.mean(values):.6f}")


if __name__ == "__main__":
    main()
