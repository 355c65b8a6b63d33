"""Clips and captions as short vectors, and predictions that have not seen their own answer."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, TfidfVectorizer
from sklearn.utils.extmath import randomized_svd

from clipmill.engine import progress
from clipmill.engine.stage import import_lock
from clipmill.engine.stopping import check_stop
from clipmill.tasks.features.arrays import StoredLayers

Vectors = NDArray[np.float32]
WIDTH, FITTED_CLIPS, CHUNK, FOLDS = 256, 4000, 256, 5


def unit(vectors: NDArray[Any]) -> Vectors:
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True).clip(min=1e-9)
    return np.asarray(vectors / lengths, np.float32)


def _directions(matrix: Any, most: int = WIDTH) -> Vectors:
    """Return [columns, directions]: those in which the rows vary most."""
    found = randomized_svd(matrix, min(most, *matrix.shape), n_iter=3, random_state=0)[2]
    return np.asarray(found.T, np.float32)


def clip_vectors(features: StoredLayers, clip_ids: Sequence[str]) -> Vectors:
    """Return each clip's mean features, centred and shortened, in bounded memory."""
    with import_lock:
        import torch

        from clipmill.models.layers import Scale
        from clipmill.tasks.train.model import parts_of

    parts = parts_of(features)
    scale = Scale(sum(part.width for part in parts), parts)

    def means(chosen: Sequence[str]) -> Iterator[Vectors]:
        tracked = zip(progress.track(chosen, "audit", "clips"), features.read(chosen), strict=True)
        clips = (array for _, array in tracked)
        while chunk := list(islice(clips, CHUNK)):
            yield scale(torch.from_numpy(np.stack(chunk))).mean(1).numpy()

    fitted = np.concatenate(list(means(clip_ids[:: -(-len(clip_ids) // FITTED_CLIPS)])))
    centre = fitted.mean(0)
    directions = _directions(fitted - centre)
    chunks = [fitted] if len(fitted) == len(clip_ids) else means(clip_ids)
    return unit(np.concatenate([(chunk - centre) @ directions for chunk in chunks]))


def caption_vectors(texts: pd.Series, owners: NDArray[np.intp]) -> Vectors:
    """Return each caption's topics: words that describe the same clips lie close together."""
    if not any(set(text.split()) - ENGLISH_STOP_WORDS for text in texts):
        return np.zeros((len(texts), 1), np.float32)
    counter = TfidfVectorizer(token_pattern=r"\S+", stop_words="english", dtype=np.float32)
    words = counter.fit_transform(texts)
    of_clip = csr_array((np.ones(len(owners), np.float32), (owners, np.arange(len(owners)))))
    topics = min(WIDTH, of_clip.shape[0] // 2 + 1)  # with one for each clip, no words would merge
    return unit(words @ _directions((of_clip @ words).sqrt(), topics))


def out_of_fold(
    inputs: Vectors, predict: Callable[[NDArray[np.bool_], Vectors], NDArray[Any]]
) -> NDArray[Any]:
    """`predict` gets a mask of the rows to learn from, and the inputs to answer for."""
    folds = np.random.default_rng(0).permutation(len(inputs)) % FOLDS
    answers = []
    for fold in np.unique(folds):
        check_stop()
        answers.append(predict(folds != fold, inputs[folds == fold]))
    return np.concatenate(answers)[folds.argsort(kind="stable").argsort()]
