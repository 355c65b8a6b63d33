"""Accuracy with a few labels a class: from the names, from the labels, and from both.

The workspace needs CLIP's features and one label a clip. Its labels are taken as the names.
"""

import argparse
from pathlib import Path

import numpy as np
import torch

from clipmill import Workspace
from clipmill.engine.request import Request
from clipmill.engine.settings_file import parse_overrides
from clipmill.models.layers import Part
from clipmill.models.modern import Kernel
from clipmill.models.network import Shape
from clipmill.models.zero_shot import ZeroShot
from clipmill.search.collection import Collection
from clipmill.tasks.features.text import load_text_encoder

LABELS_PER_CLASS, DRAWS = (0, 1, 4, 16), 10


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workspace", type=Path)
    parser.add_argument("--split", default="test")
    parser.add_argument("--names", nargs="+", help="in place of the labels, in their order")
    parser.add_argument("--set", action="append", default=[], help="as given to `clipmill run`")
    options = parser.parse_args()
    overrides = parse_overrides(options.set)
    clips = Workspace(options.workspace, overrides).table("balance")
    collection = Collection(Request(options.workspace, overrides=overrides))
    encoder = load_text_encoder(collection.extraction.source)
    frames = torch.from_numpy(np.stack(list(collection.features.read(clips["clip_id"]))))
    truth, names = torch.tensor(clips["class_id"].tolist()), sorted(set(clips["label"]))
    scored = torch.tensor((clips["split"] == options.split).tolist())
    training, width = clips.query("split == 'train'"), frames.shape[-1]
    print(f"{len(training)} training clips to draw from, {int(scored.sum())} clips to score")

    def shape(count: int) -> Shape:
        sizes = {"clips": count, "joint_width": encoder.image_projection.shape[1]}
        return Shape(1, (width,), 4096, 0, len(names), parts=[Part(width, False)], **sizes)

    def accuracy(network: Kernel, rows: list[int]) -> float:
        if rows:
            network.calibrate([frames[rows]])
            network.solve([(frames[rows], truth[rows], torch.ones(len(rows)))])
        answers = network.probabilities(network.encode(frames[scored])).argmax(1)
        return 100 * (answers == truth[scored]).float().mean().item()

    named = ZeroShot(shape(0))
    named.use_names(encoder, [[name] for name in options.names or names])
    for count in LABELS_PER_CLASS:
        shuffles = (training.sample(frac=1, random_state=seed) for seed in range(DRAWS))
        draws = [shuffled.groupby("label").head(count).index.tolist() for shuffled in shuffles]
        both = [accuracy(named.unsolved(len(rows)), rows) for rows in draws]
        line = f"{count:2} labels a class: zero-shot {np.mean(both):.1f} ± {np.std(both):.1f}"
        if count:
            alone = [accuracy(Kernel(shape(len(rows))), rows) for rows in draws]
            line += f", labels alone {np.mean(alone):.1f} ± {np.std(alone):.1f}"
        print(line)


if __name__ == "__main__":
    main()
