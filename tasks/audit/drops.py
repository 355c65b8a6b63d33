"""Findings about whole clips, and which of those clips to drop."""

from collections.abc import Collection, Iterator

import pandas as pd

from clipmill.tasks.audit.findings import Finding
from clipmill.tasks.ingest.folders import VIDEO_SUFFIXES, suffix

MOSTLY = 0.5  # a clip with a larger share of black frames is black
KEPT_FIRST = {"test": 0, "validate": 1, "train": 2}  # so that scores keep their clips
CONFLICT, ACROSS_SPLITS, COPY = 8, 4, 2  # what each adds to the score of a duplicate


def clip_findings(clips: pd.DataFrame, alike: pd.DataFrame) -> Iterator[Finding]:
    """`clips` has each one's `split`, `label`, `path`, `group` of copies and surveyed state.

    Every suggestion to drop a clip is made here, so that together they leave each group a member.
    """
    ranked = clips.assign(rank=clips["split"].map(KEPT_FIRST), bare=clips["label"].isna())
    ranked = ranked.sort_values(["rank", "bare"], kind="stable")
    spared: set[str] = set()
    for _, group in ranked[ranked.duplicated("group", keep=False)].groupby("group"):
        found = list(_copies(group))
        spared.update(set(group.index) - {f.clip_id for f in found if f.action})
        yield from found
    yield from _alike(ranked, clips["group"], alike)
    yield from _black_or_frozen(clips, spared)


def _copies(group: pd.DataFrame) -> Iterator[Finding]:
    """The first clip survives. If the labels disagree, a drop would choose one, so none is made."""
    kept, splits, labels = group.index[0], group["split"], group["label"].dropna()
    conflict = labels.nunique() > 1
    reason = f"the same pictures as {kept} ({splits[kept]})"
    if len(group) > 2:
        reason += f", in a group of {len(group):,} copies"
    if conflict:
        named = ", ".join(f"{i} is {label}" for i, label in labels.drop_duplicates().items())
        reason += f", but their labels conflict: {named}"
    for copy in group.index[1:]:
        score = CONFLICT * conflict + ACROSS_SPLITS * (splits[copy] != splits[kept]) + COPY
        fix = () if conflict else ("drop", copy, "")
        yield Finding("duplicate", copy, score, reason, *fix)._replace(other=kept)


def _alike(ranked: pd.DataFrame, groups: pd.Series, pairs: pd.DataFrame) -> Iterator[Finding]:
    """Name each side of a pair by the survivor of its group."""
    survivors = {group: i for i, group in ranked["group"].drop_duplicates().items()}
    for one, other, cosine in pairs.itertuples(index=False):
        pair = [str(survivors[groups.iloc[row]]) for row in (other, one)]
        kept, like = sorted(pair, key=lambda clip_id: ranked["rank"][clip_id])
        split = ranked["split"][kept]
        if (ranked["black"][pair] <= MOSTLY).all():
            score = ACROSS_SPLITS * (ranked["split"][like] != split) + cosine
            yield Finding("duplicate", like, score, f"very like {kept} ({split})", other=kept)


def _black_or_frozen(clips: pd.DataFrame, spared: Collection[str]) -> Iterator[Finding]:
    # An image need not have an image's suffix, least of all in a link.
    image = clips["timeless"] & ~clips["path"].fillna("").map(suffix).isin(VIDEO_SUFFIXES)
    flawed = clips.loc[(clips["black"] > MOSTLY) | (clips["frozen"] & ~image), "black"]
    for clip_id, black in zip(flawed.index, flawed, strict=True):
        fix = () if clip_id in spared or MOSTLY < black < 1 else ("drop", clip_id, "")
        if black > MOSTLY:
            yield Finding("black", clip_id, black, f"{black:.0%} of its frames are black", *fix)
        else:
            yield Finding("frozen", clip_id, 1.0, "all its frames are alike", *fix)
