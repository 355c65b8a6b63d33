"""Captions that suit other clips better than their own."""

from collections.abc import Iterator
from heapq import nlargest

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.linear_model import Ridge

from clipmill.tasks.audit.findings import Finding
from clipmill.tasks.audit.vectors import Vectors, out_of_fold, unit

MIN_CLIPS, RIVALS, CHUNK = 20, 500, 8192
PICTURE_CAPTIONS = 4  # what a clip looks like counts as much as this many of its other captions
WORSE_THAN, MARGIN = 0.25, 0.3  # a misfit suits this share of clips better, and some by so much
MOST = 0.1  # of the clips. Among few, pictures foretell captions so poorly that many look wrong


def misfits(
    captions: pd.DataFrame,
    owners: NDArray[np.intp],
    texts: Vectors,
    sums: Vectors,
    pictures: Vectors,
) -> Iterator[Finding]:
    """`owners` is each caption's row of `pictures` and of `sums`, which adds up clips' `texts`."""
    if len(pictures) < MIN_CLIPS:
        return
    topics = unit(sums)
    usual = topics.mean(0)

    def predict(known: NDArray[np.bool_], others: Vectors) -> Vectors:
        return np.reshape(
            Ridge().fit(pictures[known], topics[known]).predict(others), (-1, len(usual))
        )

    expected = unit(out_of_fold(pictures, predict))
    clip_ids, counts = captions["clip_id"].groupby(owners).first().to_numpy(), np.bincount(owners)
    seen = unit(expected - usual)
    found = []
    for clip, share, margin in _worse_than_rivals(unit(topics - usual), seen, seen):
        if counts[clip] > 1:
            reason = f"its captions suit {share:.0%} of the other clips better"
            found.append(Finding("captions", clip_ids[clip], share * margin, reason))
    yield from nlargest(int(MOST * len(seen)), found, key=lambda finding: finding.score)

    profiles = sums + PICTURE_CAPTIONS * expected
    own = unit(profiles[owners] - texts)
    ids, raw = captions["caption_id"].to_numpy(), captions["raw"].to_numpy()
    for row, share, margin in _worse_than_rivals(texts, own, unit(profiles)):
        reason = f'"{raw[row]}" suits {share:.0%} of the other clips better'
        fix = ("caption-id", str(ids[row]), "") if counts[owners[row]] > 1 else ()
        yield Finding("caption", clip_ids[owners[row]], share * margin, reason, *fix)


def _worse_than_rivals(
    texts: Vectors, own: Vectors, clips: Vectors
) -> Iterator[tuple[int, float, float]]:
    """Yield each misfit's row, the share of clips that suit it better, and the best ones' lead."""
    rivals = clips[:: -(-len(clips) // RIVALS)]
    for first in range(0, len(texts), CHUNK):
        chunk = slice(first, first + CHUNK)
        leads = texts[chunk] @ rivals.T - (texts[chunk] * own[chunk]).sum(1, keepdims=True)
        shares = (leads > 0).mean(1)
        for row in np.flatnonzero(shares >= WORSE_THAN):
            # The very best rival may be the clip itself, which knows this caption.
            if (margin := float(np.sort(leads[row])[-2])) >= MARGIN:
                yield first + int(row), float(shares[row]), margin
