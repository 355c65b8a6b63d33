"""What becomes of a row that cannot be used."""

from dataclasses import dataclass, field

from clipmill.engine.errors import InputError
from clipmill.engine.wording import counted, some
from clipmill.tasks.ingest.records import SPLIT_NAMES, Clip, Listing

SPREADSHEET_DAMAGE = "holds the spreadsheet error"
_FEW_ROWS, _SMALL_SHARE = 5, 0.1


@dataclass
class BadRows:
    """A user can mend their own table, so it stops at its first bad row.

    A published file is taken as it is, so a few of its rows may be set aside.
    """

    set_aside: bool = False
    problems: list[str] = field(default_factory=list)

    def add(self, where: str, problem: str) -> None:
        if not self.set_aside:
            raise InputError(f"{where}: {problem}")
        self.problems.append(f"{where}: {problem}")

    def report(self, name: str, good: int, notes: list[str]) -> None:
        """Count the rows in a note. Stop if they are so many that the file is likely misread."""
        # A spreadsheet takes every YouTube id that starts with "-" for a formula. Such ids sort
        # together, so they can be a large part of a file that is otherwise understood.
        unexplained = [problem for problem in self.problems if SPREADSHEET_DAMAGE not in problem]
        total = good + len(self.problems)
        if len(unexplained) > max(_FEW_ROWS, _SMALL_SHARE * total) or (total and not good):
            raise InputError(
                f"{len(self.problems):,} of the {counted(total, 'row')} of {name} cannot be used. "
                f"{(unexplained or self.problems)[0]}"
            )
        if self.problems:
            examples = [problem.partition(". ")[0].rstrip(".") for problem in self.problems]
            notes.append(f"Set aside {counted(len(examples), 'bad row')}: {some(examples)}.")


def set_aside_repeats(lists: list[Listing], notes: list[str]) -> None:
    """Keep a clip that several published lists name in one of them, and not for training.

    Many such clips mean that the lists are alternatives, which the check of the ids reports.
    """
    if len(lists) < 2:
        return
    # A test list may be published twice, with and without its answers.
    clips = [clip for listing in sorted(lists, key=_lacks_answers) for clip in listing.clips]
    unanswered = {id(clip) for each in filter(_lacks_answers, lists) for clip in each.clips}
    kept = {clip.clip_id: clip for clip in sorted(clips, key=_is_for_training)[::-1]}
    repeats = [clip for clip in clips if kept[clip.clip_id] is not clip]
    if not repeats or sum(id(c) not in unanswered for c in repeats) > _SMALL_SHARE * len(clips):
        return
    for listing in lists:
        own = [clip for clip in listing.clips if kept[clip.clip_id] is clip]
        ids = {clip.clip_id for clip in own}
        listing.clips, listing.captions = own, [c for c in listing.captions if c.clip_id in ids]
    examples = [f"{clip.where} repeats {kept[clip.clip_id].where}" for clip in repeats]
    notes.append(f"Set aside {counted(len(repeats), 'repeated clip')}: {some(examples)}.")


def _lacks_answers(listing: Listing) -> bool:
    is_bare = not listing.captions and not any(clip.label or clip.labels for clip in listing.clips)
    return is_bare and not any(map(_is_for_training, listing.clips))


def _is_for_training(clip: Clip) -> bool:
    return SPLIT_NAMES.get(clip.split.lower(), "train") == "train"
