"""Scoring queries against clips. Queries and frames are unit vectors in one space."""

from importlib.resources import files

from torch import Tensor
from torch.nn import functional

FRAME_TEMPERATURE = 0.05  # A frame whose cosine is higher by this much counts e times as much.
NEAREST_QUERIES, HUBNESS_WEIGHT = 16, 0.75


def query_bank() -> list[str]:
    """Return descriptions of everyday videos, which stand for what people search for."""
    return files("clipmill.models").joinpath("query_bank.txt").read_text("utf-8").splitlines()


def mean_vectors(frames: Tensor) -> Tensor:
    """Turn [clips, frames, width] into [clips, width] of unit vectors."""
    return functional.normalize(frames.mean(1))


def similarity(queries: Tensor, frames: Tensor) -> Tensor:
    """Return [queries, clips] of cosines to a mean of the frames that favours those that match."""
    cosines = frames @ queries.T  # [clips, frames, queries]
    weights = (cosines / FRAME_TEMPERATURE).softmax(1)
    # The weighted mean's length follows from the frames' cosines, so the mean is never formed.
    squared_length = (frames @ frames.mT @ weights * weights).sum(1)
    return ((weights * cosines).sum(1) * squared_length.clamp(min=1e-12).rsqrt()).T


def hubness(bank: Tensor, frames: Tensor) -> Tensor:
    """Return [clips], to subtract from each similarity.

    Some clips are close to many texts, and would head the results of queries that they do not
    answer. So each clip is measured against the nearest of a bank of other queries.
    """
    nearest = similarity(bank, frames).topk(min(NEAREST_QUERIES, len(bank)), dim=0).values
    return HUBNESS_WEIGHT * nearest.mean(0)
