"""How time, memory and the store grow with the clips, on tiny pictures with a tiny backbone."""

import os
from pathlib import Path

import numpy as np
from PIL import Image
from timing import clipmill, python

WEIGHTS = """
import sys, timm, safetensors.torch as s
s.save_file(timm.create_model('test_resnet').state_dict(), sys.argv[1])
"""
SETTINGS = "frames.count=1 frames.size=32 features.backbone=test_resnet features.size=32"


def draw(path: Path, seed: int) -> None:
    Image.fromarray(np.random.default_rng(seed).integers(256, size=(4, 4, 3), dtype="u1")).save(
        path
    )


def megabytes(folder: Path) -> float:
    found = (Path(root, name).lstat() for root, _, names in os.walk(folder) for name in names)
    return sum({status.st_ino: status.st_size for status in found}.values()) / 1e6


def main(options, scratch: Path) -> None:
    python("-c", WEIGHTS, weights := scratch / "weights.safetensors")
    settings = [f"--set={item}" for item in (*SETTINGS.split(), f"features.weights={weights}")]
    rows = ["clip_id,path,label"]
    for size in sorted(options.sizes):
        for number in range(len(rows), size + 1):
            draw(scratch / f"{number}.bmp", number)
            rows.append(f"clip{number},{number}.bmp,class{number % 10}")
        (scratch / "clips.csv").write_text("\n".join(rows))
        workspace = scratch / f"workspace-{size}"
        clipmill("init", workspace, "--clips", scratch / "clips.csv", *settings)
        ingest = clipmill("run", workspace, "ingest", "--json")
        print(f"{size:,} clips")
        print(f"  ingest: {ingest}; the stage {ingest.stages()['ingest']['seconds']} s")
        first = clipmill("run", workspace, "features", "--json")
        print(f"  first run: {first};", {name: s["seconds"] for name, s in first.stages().items()})
        print(f"  plan: {clipmill('plan', workspace)}")
        before = megabytes(workspace)
        draw(scratch / "7.bmp", 10**9 + size)
        print(f"  one-clip fix: {clipmill('run', workspace, 'features')}")
        print(f"  store: {before:.0f} MB, and {megabytes(workspace) - before:.1f} MB more after it")
