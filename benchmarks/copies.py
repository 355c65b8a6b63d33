"""Add copies to a folder of distinct clips, and count the audit's right and wrong drops.

python benchmarks/copies.py FOLDER OUT writes the copies, their list and a workspace into OUT.
"""

import argparse
from pathlib import Path

import av
import numpy as np
import pandas as pd
from timing import clipmill

from clipmill import Workspace

# Each is a codec, its options and FFmpeg's filters.
RECIPES = {
    "crf-23": ("libx264", {"crf": "23"}, {}),
    "crf-35": ("libx264", {"crf": "35"}, {}),
    "half-size": ("libx264", {"crf": "28"}, {"scale": "trunc(iw/4)*2:trunc(ih/4)*2"}),
    "half-size-crf-35": ("libx264", {"crf": "35"}, {"scale": "trunc(iw/4)*2:trunc(ih/4)*2"}),
    "double-size": ("libx264", {"crf": "30"}, {"scale": "2*iw:2*ih"}),
    "mpeg-4": ("mpeg4", {"qmin": "8", "qmax": "8"}, {}),
    "vp9": ("libvpx-vp9", {"crf": "40", "b": "0", "cpu-used": "5"}, {}),
    "15-fps": ("libx264", {"crf": "28"}, {"fps": "15"}),
    "brighter": ("libx264", {"crf": "28"}, {"lutyuv": "y=min(val+20\\,235)"}),
    "narrower-range": ("libx264", {"crf": "28"}, {"lutyuv": "y=16+val*219/255"}),
}


def write_copy(source: Path, target: Path, recipe: str) -> None:
    codec, options, filters = RECIPES[recipe]
    with av.open(source) as before, av.open(target, "w") as after:
        video, graph = before.streams.video[0], av.filter.Graph()
        steps = [graph.add(name, arguments) for name, arguments in filters.items()]
        graph.link_nodes(graph.add_buffer(template=video), *steps, graph.add("buffersink"))
        graph.configure()
        for frame in [*before.decode(video), None]:
            graph.push(frame)
        frames = []
        try:
            while True:
                frames.append(graph.pull())
        except av.EOFError:
            size = {"width": frames[0].width, "height": frames[0].height}
        rate = int(filters["fps"]) if "fps" in filters else video.guessed_rate
        stream = after.add_stream(codec, rate, options, **size)
        for frame in frames:
            frame.pict_type = av.video.frame.PictureType.NONE
            after.mux(stream.encode(frame))
        after.mux(stream.encode())


def main(options: argparse.Namespace) -> None:
    chance, out = np.random.default_rng(options.seed), options.out.resolve()
    files = chance.permutation(sorted(options.folder.resolve().glob("*.mp4")))[: options.clips]
    rows = [(path.stem, path, path.stem, None) for path in files]
    out.mkdir(parents=True, exist_ok=True)
    for number, source in enumerate(files[: options.copies]):
        recipe = list(RECIPES)[number % len(RECIPES)]
        target = out / f"{source.stem}-{recipe}.mp4"
        write_copy(source, target, recipe)
        rows.append((target.stem, target, source.stem, recipe))
    clips = pd.DataFrame(rows, columns=["clip_id", "path", "original", "recipe"])
    clips[["clip_id", "path"]].assign(label="clip").to_csv(out / "clips.csv", index=False)
    clipmill("init", out / "ws", "--clips", out / "clips.csv", *(f"--set={s}" for s in options.set))
    clipmill("audit", out / "ws")

    found, clips = Workspace(out / "ws").table("audit"), clips.set_index("clip_id")
    drops = found[found["action"] == "drop"]
    dropped = drops["clip_id"].map(clips["original"])
    right = dropped == drops["other"].map(clips["original"])
    copies = clips.dropna(subset="recipe")
    missed = copies["recipe"][~copies["original"].isin(dropped[right])]
    print(f"copies offered for dropping: {len(copies) - len(missed)} of {len(copies)}")
    print("missed:", missed.value_counts().to_dict())
    print(f"other drops among {len(files)} clips:", drops[["clip_id", "reason"]][~right].values)
    print("very like:", found["reason"].str.startswith("very like").sum())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a folder of distinct MP4 clips")
    parser.add_argument("out", type=Path, help="a new folder")
    parser.add_argument("--clips", type=int, help="use only so many; default all")
    parser.add_argument("--copies", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    main(parser.parse_args())
