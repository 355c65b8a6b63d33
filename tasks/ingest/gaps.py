"""Moving a source to a split that would otherwise lack one of its classes."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cache, partial

from clipmill.engine.wording import counted, some
from clipmill.tasks.ingest.records import SPLIT_ORDER, Clip, stable_hash

LISTED_MOVES = 20


def fill_gaps(clips: list[Clip], drawn: list[Clip], carved: list[Clip], notes: list[str]) -> None:
    """The `drawn` clips may move to any split, and the `carved` ones between train and validate."""
    if not drawn and not carved:
        return
    classes_of = cache(_classes)
    seen = {(clip.label, clip.labels, clip.split) for clip in clips}
    filled = {(name, split) for label, labels, split in seen for name in classes_of(label, labels)}
    names = sorted({name for name, _ in filled})
    fillable = ("train", "test", "validate") if drawn else ("train", "validate")
    gaps = [(name, split) for split in fillable for name in names if (name, split) not in filled]
    if not gaps:
        return
    # Only the sources of those classes can move, and only their classes can lose by it.
    lacking = {name for name, _ in gaps}
    wanted = {c.source for c in clips if not lacking.isdisjoint(classes_of(c.label, c.labels))}
    touched = {n for c in clips if c.source in wanted for n in classes_of(c.label, c.labels)}
    held: dict[tuple[str, str], set[str]] = defaultdict(set)  # classes, by source and split
    for clip in clips:
        if not touched.isdisjoint(found := classes_of(clip.label, clip.labels)):
            held[clip.source, clip.split] |= found
    sources = Counter((name, split) for (_, split), found in held.items() for name in found)
    movable: dict[str, list[Clip]] = defaultdict(list)
    for clip in (*drawn, *carved):
        if clip.source in wanted:
            movable[clip.source].append(clip)
    by_class: dict[str, list[str]] = {name: [] for name in lacking}
    for source, (clip, *_) in movable.items():
        for name in lacking & held[source, clip.split]:
            by_class[name].append(source)
    never_tested = {clip.source for clip in carved}

    moves = []
    for name, gap in gaps:
        if sources[name, gap] or sum(sources[name, s] for s in SPLIT_ORDER) < len(SPLIT_ORDER):
            continue
        for source in sorted(by_class[name], key=partial(_turn, movable)):
            home = movable[source][0].split
            found = held[source, home]
            allowed = gap != "test" or source not in never_tested
            if allowed and all(sources[other, home] > 1 for other in found):
                sources.subtract((other, home) for other in found)
                sources.update((other, gap) for other in found)
                held[source, gap] |= found
                for clip in movable[source]:
                    clip.split = gap
                moves.append(f"{source} from {home} to {gap}, for {name!r}")
                break
    if moves:
        notes.append(
            f"Moved {counted(len(moves), 'source')} so that each class is in every split: "
            f"{some(moves, LISTED_MOVES)}."
        )


def _classes(label: str | None, labels: Iterable[str] | None) -> set[str]:
    """Spellings are not merged yet, so ignore case and spacing."""
    return {" ".join(name.casefold().split()) for name in labels or [label or ""] if name}


def _turn(movable: dict[str, list[Clip]], source: str) -> tuple[bool, int, str]:
    """Training gives first, since it has the most to spare."""
    clip = movable[source][0]
    return clip.split != "train", stable_hash("gap", clip.split_key or source), source
