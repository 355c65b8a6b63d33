"""Scoring a retrieval model: each held-out caption searches the clips of its split."""

from itertools import batched

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from clipmill.engine.stopping import check_stop
from clipmill.models.clip_text import TextEncoder
from clipmill.models.float32 import full_float32
from clipmill.models.matching import hubness, similarity
from clipmill.models.retrieval import Retrieval
from clipmill.tasks.evaluate.scores import Indices, Score, bootstrap
from clipmill.tasks.features.arrays import StoredLayers
from clipmill.tasks.features.text import embed_texts

RECALLS = (1, 5, 10)
BATCH_CLIPS, BATCH_QUERIES = 256, 1024


@torch.no_grad()
@full_float32()
def rank_clips(
    network: Retrieval,
    encoder: TextEncoder,
    bank: Tensor,
    features: StoredLayers,
    captions: pd.DataFrame,
) -> pd.DataFrame:
    """Return for each caption its `clip_id`, that clip's `rank`, and the `prediction` in rank 1.

    The clips are those of the captions. One that ties with the right clip counts as ahead of it.
    """
    owners, clip_ids = pd.factorize(captions["clip_id"], sort=True)
    queries = network.queries(embed_texts(encoder, captions["raw"].tolist()))
    frames = [
        network.encode(torch.from_numpy(np.stack(arrays))).steps
        for arrays in batched(features.read(clip_ids.tolist()), BATCH_CLIPS, strict=False)
    ]
    hubs = torch.cat([hubness(bank, part) for part in frames])
    ranks, found = [], []
    for rows in torch.arange(len(queries)).split(BATCH_QUERIES):
        check_stop()
        scores = torch.cat([similarity(queries[rows], part) for part in frames], dim=1) - hubs
        own = scores.gather(1, torch.from_numpy(owners)[rows, None])
        ranks += (scores >= own).sum(1).tolist()
        found += scores.argmax(1).tolist()
    return captions[["clip_id"]].assign(
        truth=captions["raw"], prediction=clip_ids[found], rank=ranks
    )


def score_ranks(ranked: pd.DataFrame) -> list[Score]:
    """The baseline is a random order. The intervals resample clips, each with all its captions."""
    owners, ranks = pd.factorize(ranked["clip_id"])[0], ranked["rank"].to_numpy()
    clips = int(owners.max()) + 1

    def score(drawn: Indices) -> dict[str, float]:
        repeated = ranks.repeat(np.bincount(drawn, minlength=clips)[owners])
        recalls = {f"r{k}": float((repeated <= k).mean()) for k in RECALLS}
        return recalls | {"median_rank": float(np.median(repeated))}

    chance = {f"r{k}": min(k / clips, 1) for k in RECALLS} | {"median_rank": (clips + 1) / 2}
    return bootstrap(score, clips, chance)
