"""Score `Workspace.search` on queries that each describe one clip, beside CLIP's plain mean."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch.nn import functional

from clipmill import Workspace
from clipmill.engine.request import Request
from clipmill.engine.settings_file import parse_overrides
from clipmill.models.matching import mean_vectors
from clipmill.search.collection import Collection
from clipmill.tasks.features.text import load_text_encoder


def plain_ranks(path: Path, overrides: dict, queries: pd.DataFrame) -> np.ndarray:
    collection = Collection(Request(path, overrides=overrides))
    encoder = load_text_encoder(collection.extraction.source)
    features = torch.from_numpy(np.stack(list(collection.features.read(queries["clip_id"]))))
    frames = functional.normalize(features.float() @ encoder.image_projection, dim=-1)
    cosines = encoder(queries["query"].tolist()) @ mean_vectors(frames).T
    return (cosines >= cosines.diagonal()[:, None]).sum(1).numpy()


def search_ranks(path: Path, overrides: dict, queries: pd.DataFrame) -> np.ndarray:
    workspace, ranks = Workspace(path, overrides), []
    clips = len(workspace.table("clips"))
    for clip_id, query in zip(queries["clip_id"], queries["query"], strict=True):
        found = workspace.search(query, top=clips)["clip_id"]
        ranks.append(found[found.isin(queries["clip_id"])].tolist().index(clip_id) + 1)
    return np.array(ranks)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workspace", type=Path)
    parser.add_argument("queries", help="a CSV file of clip_id,query; only its clips compete")
    parser.add_argument("--set", action="append", default=[], help="as given to `clipmill run`")
    options = parser.parse_args()
    queries = pd.read_csv(options.queries)
    for name, rank in ("plain mean", plain_ranks), ("search", search_ranks):
        ranks = rank(options.workspace, parse_overrides(options.set), queries)
        recalls = ", ".join(f"R@{k} {100 * (ranks <= k).mean():.1f}" for k in (1, 5, 10))
        print(f"{name}: {recalls}, median rank {np.median(ranks):g} of {len(ranks)} clips")


if __name__ == "__main__":
    main()
