"""Time `Workspace.search` over many clips, with CLIP ViT-B/32 at 8 frames.

The clips repeat a few videos, so that extraction is quick. The index holds a row for each clip.
"""

import argparse
import tempfile
import time
from pathlib import Path
from statistics import median

from scale import draw
from timing import clipmill

from clipmill import Workspace
from clipmill.models.matching import query_bank

PICTURES, QUERIES = 50, 40
SETTINGS = (
    "frames.count=8",
    "frames.size=32",
    "features.backbone=vit_base_patch32_clip_quickgelu_224.openai",
)


def build(folder: Path, clips: int) -> Path:
    for number in range(PICTURES):
        draw(folder / f"{number}.bmp", number)
    rows = (f"clip{number},{number % PICTURES}.bmp,test" for number in range(clips))
    (folder / "clips.csv").write_text("\n".join(["clip_id,path,split", *rows]))
    settings = [f"--set={setting}" for setting in SETTINGS]
    clipmill("init", folder / "ws", "--clips", folder / "clips.csv", *settings)
    clipmill("run", folder / "ws", "features")
    return folder / "ws"


def timed(workspace: Workspace, **query: str) -> float:
    started = time.perf_counter()
    workspace.search(**query)
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clips", type=int, default=100_000)
    with tempfile.TemporaryDirectory() as folder:
        path = build(Path(folder), parser.parse_args().clips)
        print(f"first search, which writes the index: {timed(Workspace(path), text='a'):.1f} s")
        workspace = Workspace(path)
        print(f"first search with the index on disk: {timed(workspace, text='a'):.1f} s")
        each = {
            "by text": [timed(workspace, text=text) for text in query_bank()[:QUERIES]],
            "like a clip": [timed(workspace, like=f"clip{n}") for n in range(QUERIES)],
        }
        for name, seconds in each.items():
            print(f"{name}: median {1000 * median(seconds):.0f} ms, at most {max(seconds):.3f} s")


if __name__ == "__main__":
    main()
