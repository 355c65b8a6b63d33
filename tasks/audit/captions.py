"""Find captions that match other clips better than their own."""

import math
from collections.abc import Iterator
from heapq import nlargest

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.linear_model import Ridge

from clipmill.tasks.audit.findings import Finding
from clipmill.tasks.audit.vectors import Vectors, out_of_fold, unit

MIN_CLIPS, COMPARED_CLIPS, CHUNK_CAPTIONS = 20, 500, 8192
PICTURE_WEIGHT = 4  # A clip's pictures count as much as this many of its captions.
MIN_SHARE, MIN_MARGIN = 0.25, 0.3  # This share of clips must match better, some by this margin.
MAX_REPORTED_SHARE = 0.1  # In a small dataset, predictions are so poor that many clips look wrong.


def misfits(
    captions: pd.DataFrame,
    owners: NDArray[np.intp],
    texts: Vectors,
    sums: Vectors,
    pictures: Vectors,
) -> Iterator[Finding]:
    """Yield the clips whose captions all look wrong, and then single wrong captions.

    `texts` has a vector for each caption. `pictures` and `sums` have one for each clip: its
    features, and the sum of its caption vectors. `owners` is the row of each caption's clip.
    """
    if len(pictures) < MIN_CLIPS:
        return
    topics = unit(sums)
    mean = topics.mean(0)

    def predict(train: NDArray[np.bool_], held_out: Vectors) -> Vectors:
        model = Ridge().fit(pictures[train], topics[train])
        return np.reshape(model.predict(held_out), (-1, len(mean)))

    predicted = unit(out_of_fold(pictures, predict))
    clip_ids, counts = captions["clip_id"].groupby(owners).first().to_numpy(), np.bincount(owners)
    centred = unit(predicted - mean)
    found = []
    for clip, share, margin in _mismatches(unit(topics - mean), centred, centred):
        if counts[clip] > 1:
            reason = f"its captions suit {share:.0%} of the other clips better"
            found.append(Finding("captions", clip_ids[clip], share * margin, reason))
    yield from nlargest(int(MAX_REPORTED_SHARE * len(sums)), found, key=lambda f: f.score)

    profiles = sums + PICTURE_WEIGHT * predicted
    own = unit(profiles[owners] - texts)
    ids, raw = captions["caption_id"].to_numpy(), captions["raw"].to_numpy()
    for row, share, margin in _mismatches(texts, own, unit(profiles)):
        reason = f'"{raw[row]}" suits {share:.0%} of the other clips better'
        fix = ("caption-id", str(ids[row]), "") if counts[owners[row]] > 1 else ()
        yield Finding("caption", clip_ids[owners[row]], share * margin, reason, *fix)


def _mismatches(texts: Vectors, own: Vectors, clips: Vectors) -> Iterator[tuple[int, float, float]]:
    """Yield (row, share of `clips`, margin) for each text that others match better than `own`."""
    sample = clips[:: math.ceil(len(clips) / COMPARED_CLIPS)]
    for first in range(0, len(texts), CHUNK_CAPTIONS):
        chunk = slice(first, first + CHUNK_CAPTIONS)
        margins = texts[chunk] @ sample.T - (texts[chunk] * own[chunk]).sum(1, keepdims=True)
        shares = (margins > 0).mean(1)
        for row in np.flatnonzero(shares >= MIN_SHARE):
            # Take the second best match, since the best may be the caption's own clip.
            if (margin := float(np.sort(margins[row])[-2])) >= MIN_MARGIN:
                yield first + int(row), float(shares[row]), margin
