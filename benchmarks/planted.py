"""Plant faults in a copy of a workspace's data, and count how many the audit finds.

python benchmarks/planted.py WS, where WS has features. The planted data becomes a trial in it.
"""

import sys
import tempfile
from pathlib import Path

import av
import numpy as np
import pandas as pd
from timing import clipmill

from clipmill import Workspace
from clipmill.engine.settings_file import format_overrides, load
from clipmill.tasks.ingest.folders import root_folder

COPIES, CAPTIONS = 30, 300


def reencode(source: Path, target: Path, scale: float, crf: int) -> None:
    with av.open(source) as before, av.open(target, "w") as after:
        video = before.streams.video[0]
        sides = {"width": video.codec_context.width, "height": video.codec_context.height}
        size = {name: 2 * round(scale * side / 2) for name, side in sides.items()}
        stream = after.add_stream("libx264", video.guessed_rate, {"crf": str(crf)}, **size)
        for frame in before.decode(video):
            after.mux(stream.encode(frame))
        after.mux(stream.encode())


def main(path: Path, scratch: Path) -> None:
    workspace, data, chance = Workspace(path), load(path).data, np.random.default_rng(2028)
    clips = workspace.table("clips").query("not pretrain").dropna(subset="path")
    clips["path"] = [root_folder(data, r) / p for r, p in clips[["root", "path"]].values]
    training, names = clips.index[clips["split"] == "train"], sorted(set(clips["label"]))

    wrong = chance.choice(training, len(training) // 20, replace=False)
    for row in wrong:
        clips.loc[row, "label"] = chance.choice([n for n in names if n != clips["label"][row]])
    copies = clips.loc[chance.choice(training, COPIES, replace=False)].assign(split="test")
    copies["clip_id"] = copies["source"] = "copy-of-" + copies["clip_id"]
    for number, (row, source) in enumerate(copies["path"].items()):
        copies.loc[row, "path"] = target = scratch / f"{number}.mp4"
        reencode(source, target, (1, 0.5, 0.75)[number % 3], (23, 35)[number % 2])
    captions = workspace.table("raw_captions").query("clip_id in @clips.clip_id")
    strays = chance.choice(captions.index[captions["split"] == "train"], CAPTIONS, replace=False)
    captions.loc[strays, "raw"] = chance.choice(captions["raw"].to_numpy(), CAPTIONS)

    listed = pd.concat([clips, copies]).rename(columns={"source": "group"})
    listed[["clip_id", "path", "label", "split", "group"]].to_csv(scratch / "l.csv", index=False)
    captions[["caption_id", "clip_id", "raw"]].to_csv(scratch / "c.csv", index=False)
    planted = {"data.clips": str(scratch / "l.csv"), "data.captions": str(scratch / "c.csv")}
    clipmill("audit", path, *(f"--set={item}" for item in format_overrides(planted)))

    found = dict(list(Workspace(path, planted).table("audit").groupby("kind")))
    top = found["label"].query("split == 'train'").head(len(training) // 10)
    hits = top["clip_id"].isin(clips["clip_id"][wrong]).sum()
    print(f"wrong labels: {hits} of {len(wrong)} among the first {len(top)} training suspects")
    pairs = found["duplicate"]
    same = pairs[pairs["other"] == "copy-of-" + pairs["clip_id"]]
    print(f"copies: {len(same)} of {COPIES}, {same['action'].count()} with a suggestion")
    hits = found["caption"]["target"].isin(captions["caption_id"][strays].astype(str)).sum()
    print(f"stray captions: {hits} of {CAPTIONS}")
    print("all findings:", {kind: len(rows) for kind, rows in found.items()})


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(sys.argv[1]), Path(folder))
