"""Normalise captions, flag those that are not English, and correct their spelling."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import pandas as pd

from clipmill.tasks.captions.bigrams import Clip
from clipmill.tasks.captions.english import english
from clipmill.tasks.captions.language import is_english
from clipmill.tasks.captions.overrides import Overrides
from clipmill.tasks.captions.speller import Context, Speller
from clipmill.tasks.captions.words import names, words

CHANGE_COLUMNS = ["caption_id", "clip_id", "word", "replacement"]


@dataclass(frozen=True)
class Cleaned:
    """The input rows with `text` and `english` added, and one row for each spelling change."""

    captions: pd.DataFrame
    changes: pd.DataFrame


@dataclass
class _Caption:
    """A caption while it is being cleaned."""

    raw: str
    words: list[str] = field(default_factory=list)
    overridden: set[int] = field(default_factory=set)  # the positions that overrides filled
    changes: list[tuple[str, str]] = field(default_factory=list)
    english: bool = True


def clean(captions: pd.DataFrame, *, spell: bool, overrides: Mapping[str, str]) -> Cleaned:
    """Clean a table of `caption_id`, `clip_id`, `raw` and `split`. Overrides always apply."""
    fixes = Overrides(overrides)
    rows = [_normalise(raw, fixes) for raw in captions["raw"].fillna("").tolist()]
    clip_ids = captions["clip_id"].tolist()
    if spell and rows:
        _spell(rows, list(zip(clip_ids, captions["split"].tolist(), strict=True)))
    changes = [
        (caption_id, clip_id, *change)
        for caption_id, clip_id, row in zip(captions["caption_id"], clip_ids, rows, strict=True)
        for change in row.changes
    ]
    log = pd.DataFrame(changes, columns=CHANGE_COLUMNS, dtype="str")
    return Cleaned(
        captions.assign(
            text=pd.Series([" ".join(row.words) for row in rows], captions.index, dtype="str"),
            english=pd.Series([row.english for row in rows], captions.index, dtype=bool),
        ),
        log.sort_values(["clip_id", "caption_id"], kind="stable", ignore_index=True),
    )


def _normalise(raw: str, fixes: Overrides) -> _Caption:
    caption = _Caption(raw)
    for written, fix in fixes.apply(words(raw)):
        if fix is None:
            caption.words.append(written)
            continue
        caption.overridden.update(range(len(caption.words), len(caption.words) + len(fix)))
        caption.words += fix
        if written != " ".join(fix):
            caption.changes.append((written, " ".join(fix)))
    caption.english = is_english(caption.words, english())
    return caption


def _spell(rows: list[_Caption], keys: list[tuple[str, str]]) -> None:
    # The split is part of the key, so that held-out captions never affect a training caption.
    clips: dict[tuple[str, str], list[_Caption]] = {}
    for key, row in zip(keys, rows, strict=True):
        if row.english:
            clips.setdefault(key, []).append(row)
    training = [sorted(c.words for c in clips[key]) for key in sorted(clips) if key[1] == "train"]
    speller = Speller(training, english())
    for captions in clips.values():
        written = [caption.words for caption in captions]
        for caption in captions:
            if any(map(speller.should_check, caption.words)):
                _correct(caption, written, speller)


def _correct(caption: _Caption, clip: Clip, speller: Speller) -> None:
    protected = names(caption.raw)
    corrected: list[str] = []
    for at, word in enumerate(caption.words):
        spelling = word
        if speller.should_check(word) and at not in caption.overridden and word not in protected:
            spelling = " ".join(speller.correct(Context.within(clip, caption.words, at)))
        if spelling != word:
            caption.changes.append((word, spelling))
        corrected += spelling.split()
    # This is a new list, so the clip's other captions still see the original words.
    caption.words = corrected
